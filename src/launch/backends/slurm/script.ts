import { quote } from "shlex";
import type { SlurmSettings } from "../../../design/settings/cluster-schema";
import { extendPythonPath, runSetup } from "../shell";
import type { placesOf } from "./cluster";

interface ScriptParts extends SlurmSettings, ReturnType<typeof placesOf> {
  /** The study's folder, where set-up lines start. */
  out: string;
  python: string;
  /** More folders for Python's import path. */
  pythonPath?: string;
  /** A pinned flashoptim that the job has to install for itself. */
  flashoptim?: string | null;
  needsGpu: boolean;
  nodes: number;
}

/** The batch script. All of Slurm's options go to `sbatch` as arguments, so it has no `#SBATCH` line. */
export function slurmScript(parts: ScriptParts): string {
  const { folder, python, flashoptim } = parts;
  const packages = '"$stem.packages"';
  const path = [quote(folder), flashoptim && packages, parts.pythonPath && quote(parts.pythonPath)];
  const install = `${quote(python)} -m pip install --quiet --no-deps --upgrade --target ${packages}`;
  return `#!/bin/bash
stem=${quote(folder)}/$SLURM_ARRAY_TASK_ID
exec >>"$stem.events" 2>>"$stem.log" || exit
rm -f "$stem.exit"
trap 'echo $? >"$stem.exit"' EXIT

# USR1 comes shortly before the time limit. TERM means that Slurm itself is ending the job.
warned= child=
trap 'warned=1; [ -z "$child" ] || kill -TERM "$child"' USR1
trap 'warned=; [ -n "$child" ] || exit 3; kill -TERM "$child"' TERM

cd ${quote(parts.out)} || exit
${runSetup(parts.setup)}
${flashoptim ? `${install} ${quote(flashoptim)} >&2 || exit` : ""}
${extendPythonPath(quote(python), path.filter(Boolean).join(":"))}

status=3
if [ -z "$warned" ]; then
${quote(python)} -P -m yardstick ${quote(parts.planFile)} --only "@$stem.tasks" --nodes ${parts.nodes}${parts.needsGpu ? " --require-gpu" : ""} &
child=$!
# A trapped signal ends a wait early.
while kill -0 "$child" 2>/dev/null; do wait "$child"; done
wait "$child"
status=$?
fi

# Codes below 3 mean that no work is left. Requeueing ends this job at once, so it comes after the checkpoints.
if [ -n "$warned" ] && [ "$status" -ge 3 ]; then
  if [ "\${SLURM_RESTART_COUNT:-0}" -lt ${parts.maxRequeues} ]; then
    echo '{"event": "note", "message": "A job reached its time limit, and goes back into the queue"}'
    scontrol requeue "\${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"
  else
    echo "The time limit was reached, and slurm.maxRequeues allows no more requeues." >&2
  fi
fi
exit "$status"
`;
}
