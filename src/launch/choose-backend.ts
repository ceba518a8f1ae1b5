import type { RunnableStudy } from "../study/study";
import type { Backend } from "./backend";
import { type LocalOptions, localBackend } from "./local";

export type BackendName = "local" | "slurm" | "hf-jobs";

export async function chooseBackend(_study: RunnableStudy, options: LocalOptions): Promise<Backend> {
  return localBackend(options);
}
