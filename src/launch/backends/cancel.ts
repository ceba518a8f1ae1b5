import type { Study } from "../../design/study";
import { finish } from "./cluster";
import { hfJobsCluster } from "./hf-jobs/cluster";
import { slurmCluster } from "./slurm/cluster";
import { listSubmissions } from "./submissions";

const CLUSTERS = { slurm: slurmCluster, "hf-jobs": hfJobsCluster };

/**
 * Ends a study's jobs on Slurm or Hugging Face Jobs, and waits until they are gone. Finished results and
 * checkpoints are kept. Gives the number of jobs that were on record.
 */
export async function cancelStudy({ out }: Study, options: { signal?: AbortSignal } = {}): Promise<number> {
  const watcher = { out, signal: options.signal ?? new AbortController().signal, note() {}, onEvent() {} };
  const submissions = listSubmissions(out);
  for (const submission of submissions) await CLUSTERS[submission.backend](submission, watcher).cancel();
  for (const submission of submissions) await finish(CLUSTERS[submission.backend], submission, watcher);
  return submissions.flatMap(({ jobs }) => jobs).length;
}
