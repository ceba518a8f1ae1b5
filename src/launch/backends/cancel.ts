import { InputError } from "../../core/errors";
import type { Study } from "../../design/study";
import { readPlan } from "../../store/load";
import { mergeInto } from "../exchange/merge";
import { type Cluster, finish } from "./cluster";
import { hfJobsCluster } from "./hf-jobs/cluster";
import { slurmCluster } from "./slurm/cluster";
import { listSubmissions, type Submission } from "./submissions";

const CLUSTERS: Record<Submission["backend"], Cluster> = { slurm: slurmCluster, "hf-jobs": hfJobsCluster };

/**
 * Ends a study's jobs on Slurm or Hugging Face Jobs, and waits until they are gone. Finished results and
 * checkpoints are kept. Gives the number of jobs that were on record.
 */
export async function cancelStudy(
  { out }: Study,
  { signal = new AbortController().signal } = {},
): Promise<number> {
  const planner = async () =>
    readPlan(out) ??
    Promise.reject(new InputError(`The jobs have ended, but ${out} has no plan.json. Run the study again.`));
  const watcher = { out, signal, onEvent() {}, mergeFrom: (path: string) => mergeInto(out, planner, path) };
  const submissions = listSubmissions(out);
  for (const submission of submissions) await CLUSTERS[submission.backend](submission, watcher).cancel();
  for (const submission of submissions) await finish(CLUSTERS[submission.backend], submission, watcher);
  return submissions.flatMap(({ jobs }) => jobs).length;
}
