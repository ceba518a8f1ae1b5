import { InputError } from "../core/errors";
import { HfJobsSettings, SlurmSettings } from "../design/settings/cluster-schema";
import type { RunnableStudy } from "../design/study";
import type { Backend } from "./backend";
import { assertNoClusterJobs } from "./backends/submissions";
import { type LocalOptions, localBackend } from "./local";

export type BackendName = "local" | "slurm" | "hf-jobs";

interface Choice extends LocalOptions {
  backend?: BackendName;
  detach?: boolean;
}

/** A cluster's code is loaded only when it is used. */
export async function chooseBackend({ out, settings }: RunnableStudy, choice: Choice): Promise<Backend> {
  const { backend = "local" } = choice;
  if (backend === "local") {
    if (choice.detach) throw new InputError("--detach needs --backend slurm or --backend hf-jobs.");
    assertNoClusterJobs(out, backend);
    return localBackend(choice);
  }
  if (choice.workers !== undefined || choice.deadlineS !== undefined) {
    throw new InputError(
      "--workers and --deadline are for local runs. A cluster has `jobs` and `timeLimit`.",
    );
  }
  if (backend === "slurm") {
    const { slurmBackend } = await import("./backends/slurm/backend.js");
    return slurmBackend(settings.slurm ?? SlurmSettings.parse({}));
  }
  if (backend === "hf-jobs") {
    const { hfJobsBackend } = await import("./backends/hf-jobs/backend.js");
    return hfJobsBackend(settings.hfJobs ?? HfJobsSettings.parse({}));
  }
  throw new InputError(`There is no backend "${backend}". Choose local, slurm or hf-jobs.`);
}
