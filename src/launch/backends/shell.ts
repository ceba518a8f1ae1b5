/** Pieces of bash that both backends' job scripts use. */

/** One shell word that stands for exactly this text. */
export function quote(text: string): string {
  return `'${text.replaceAll("'", `'\\''`)}'`;
}

/** Sets the array `tasks` to the names for the job whose number is in the variable `index`. */
export function chooseTasks(jobs: string[][], index: string): string {
  const cases = jobs.map((names, job) => `  ${job}) tasks=(${names.map(quote).join(" ")}) ;;`);
  return [`case "$${index}" in`, ...cases, "esac"].join("\n");
}

/** The study's own lines, which are code by design. Their output must not pass for events. */
export function runSetup(lines: string[]): string {
  return ["set -e", "{", ":", ...lines, "} >&2", "set +eu"].join("\n");
}

/** Without this check, a torch that cannot use the GPU would train on the CPU for the whole time limit. */
export function requireCuda(python: string): string {
  const message = "This job has a GPU, but torch cannot use it. Give it a CUDA build that fits the driver.";
  const check = `import sys, torch; sys.exit(0 if torch.cuda.is_available() else "${message}")`;
  return `${quote(python)} -c ${quote(check)} || exit`;
}

/** Sets `status` to the exit code of the process `$child`. A trapped signal ends a `wait` early. */
export const WAIT_FOR_CHILD = `while kill -0 "$child" 2>/dev/null; do wait "$child"; done
wait "$child"
status=$?`;
