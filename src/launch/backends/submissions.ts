import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { InputError } from "../../core/errors";
import { withLock } from "../../files/lock";
import { writeJson } from "../../files/write";
import { readVital } from "../../store/files";
import type { Job } from "../backend";

const Submission = z.object({
  /** In the name of each job, so that they can be found even if the command died while starting them. */
  id: z.string().regex(/^yardstick-[0-9a-f]+$/),
  backend: z.enum(["slurm", "hf-jobs"]),
  /** The hub account that owns the jobs. */
  namespace: z.string().optional(),
  /** Slurm's `--clusters`: where the jobs are, or may be until sbatch has answered. */
  clusters: z.string().optional(),
  /** The wait for a job's last archive has been in vain once. */
  overdue: z.boolean().optional(),
  /** Task names, and the service's id once it is known. */
  jobs: z.array(z.object({ tasks: z.array(z.string()), id: z.string().optional() })),
});

/** Jobs that were started together. The record is written before they start, and kept until they are collected. */
export type Submission = z.infer<typeof Submission>;

const folderOf = (out: string): string => join(out, ".work", "submissions");
export const recordOf = (out: string, { id }: Submission): string => join(folderOf(out), `${id}.json`);

export function listSubmissions(out: string): Submission[] {
  const names = existsSync(folderOf(out)) ? readdirSync(folderOf(out)) : [];
  const cure = "Cancel the jobs that have its name by hand, and delete it.";
  const read = (name: string) => readVital(join(folderOf(out), name), Submission, cure) ?? [];
  return names.filter((name) => name.endsWith(".json")).flatMap(read);
}

/** One without jobs is taken off the record. */
export function saveSubmission(out: string, submission: Submission): void {
  if (submission.jobs.length > 0) writeJson(recordOf(out, submission), submission);
  else rmSync(recordOf(out, submission), { force: true });
}

/** Lets one command at a time start or collect a study's jobs. */
export function withSubmissions<T>(job: Pick<Job, "out" | "signal" | "note">, work: () => Promise<T>) {
  const onWait = (): void => job.note("Waiting for another command that is looking after this study's jobs");
  return withLock(join(folderOf(job.out), "lock"), { signal: job.signal, onWait }, work);
}

/**
 * Refuses to run tasks `here` that another place may have too. Slurm and this machine may work side by
 * side, as they share the study's folder and its locks.
 */
export function assertNoClusterJobs(out: string, here: Submission["backend"] | "local"): void {
  const other = listSubmissions(out).find(({ backend }) => (backend === "hf-jobs") !== (here === "hf-jobs"));
  if (!other) return;
  throw new InputError(
    `This study has work on ${other.backend} (${recordOf(out, other)}). Attach to it with ` +
      `--backend ${other.backend}, or end it with \`yardstick cancel\`, which keeps what is finished.`,
  );
}
