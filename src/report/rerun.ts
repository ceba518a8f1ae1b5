import { studyEnvironment } from "../design/open";
import type { Study } from "../design/study";
import { type RunOptions, runStudy } from "../launch/run";
import { terminalProgress } from "../launch/terminal";
import { HOURS_VARIABLE, REPORT_VARIABLE } from "../notebook/display";
import { executeNotebooks } from "../notebook/execute";
import { listNotebooks, notebookFolder, readNotebook } from "../notebook/files";

export interface RerunOptions extends Pick<RunOptions, "backend" | "yes" | "signal" | "maxGpuHours"> {
  /** False to show only the results that there are, and start nothing. Default: true. */
  run?: boolean;
}

/** Reruns a study's notebooks, whose cells launch what is missing, with progress on standard error. */
export async function rerunNotebooks(study: Study, options: RerunOptions) {
  const { backend = "local", yes, signal, maxGpuHours, run = true } = options;
  const cwd = notebookFolder(study);
  const sources = listNotebooks(cwd)
    .map(readNotebook)
    .filter(({ cells }) => cells.length > 0);
  const { update: onProgress, close } = terminalProgress();
  // A launch ended with tasks that are neither done nor failed, as when Python itself crashed.
  let cutShort = false;
  const onLaunchEnd = (left: number): void => {
    close();
    cutShort ||= left > 0;
  };
  try {
    if (run && backend !== "local") {
      // A cluster gets the whole study as one job, and from this process, which can ask before spending.
      onLaunchEnd((await runStudy(study, { backend, yes, signal, maxGpuHours, onProgress })).left);
      signal?.throwIfAborted();
    }
    const notebooks = await executeNotebooks(sources, {
      cwd,
      env: {
        ...studyEnvironment(study),
        [HOURS_VARIABLE]: `${maxGpuHours ?? ""}`,
        [REPORT_VARIABLE]: run && backend === "local" ? "launch" : "read",
      },
      onNotebook: ({ name }, index) => console.error(`Notebook ${index + 1} of ${sources.length}: ${name}`),
      onProgress,
      onLaunchEnd,
      signal,
    });
    return { notebooks, cutShort };
  } finally {
    close();
  }
}
