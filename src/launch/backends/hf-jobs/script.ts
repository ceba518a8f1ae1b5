import { posix } from "node:path";
import { quote } from "shlex";
import type { Workload } from "../../../workloads/workload";
import { extendPythonPath, runSetup } from "../shell";
import type { Submission } from "../submissions";

export const MOUNTS = {
  inputs: "/yardstick/inputs",
  outputs: "/yardstick/outputs",
  corpus: "/yardstick/corpus",
};

export const bundlePath = ({ id }: Submission): string => `bundles/${id}.tar.gz`;
export const resultsPath = (job: string): string => `results/${job}.tar.gz`;
/** Each run's weights have an archive of their own, which is written once. */
const weightsPath = (task: string): string => `weights/${task}.tar`;

/** From `path` within a mount to `target`, where the plan looks for it. */
export type ShardCopy = { mount: keyof typeof MOUNTS; path: string; target: string };

export interface ScriptParts {
  submission: Submission;
  workload: Workload;
  setup: string[];
  needsGpu: boolean;
  /** Seconds from the script's start until runs must stop. */
  workingS: number;
}

const SAVE_EVERY_S = 2;

/** What a job's log says of its archives, which may reach the bucket after the job has ended. */
export function readArchiveNews(log: string) {
  const all = (pattern: RegExp): string[] => [...log.matchAll(pattern)].map(([, value = ""]) => value);
  return {
    hashes: all(/^yardstick: saved ([0-9a-f]{64})/gm),
    weights: all(/^yardstick: weights ([\w-]+)$/gm).map(weightsPath),
    hasStarted: /^yardstick: started$/m.test(log),
    hasEnded: /^yardstick: ended$/m.test(log),
  };
}

/** Under a command the image is the user's environment, so the supervisor's packages are kept out of it. */
function install({ workload, needsGpu }: ScriptParts): string {
  const pip = '"$python" -m pip install --quiet --no-input';
  if (workload.isExternal) {
    return `${pip} --target .work/packages --requirement requirements.txt || exit
${extendPythonPath('"$python"', '"$folder/.work/packages"')}`;
  }
  const choose = 'build=$("$python" -m yardstick.gpu) || exit';
  return `${needsGpu ? choose : "build="}\n${pip} $build --requirement requirements.txt || exit`;
}

/** Unpacks the bundle and runs its script, so that the job's page shows none of the study's text. */
export function jobCommand(submission: Submission, index: number): string[] {
  const start = `cd "$(mktemp -d)" && tar -xzf "$2"/${quote(bundlePath(submission))} && exec bash job.sh "$@"`;
  return ["bash", "-c", start, "bash", String(index), MOUNTS.inputs, MOUNTS.outputs, MOUNTS.corpus];
}

/** Trains on the job's own disk, and copies whole files to the bucket: a mount is slow at appending. */
export function hfJobScript(parts: ScriptParts, shards: ShardCopy[]): string {
  const copies = shards.map(
    ({ mount, path, target }) =>
      `mkdir -p ${quote(posix.dirname(target))} && cp "$${mount}"/${quote(path)} ${quote(target)} || exit`,
  );
  return `index=$1 inputs=$2 outputs=$3 corpus=$4 folder=$PWD
echo yardstick: started
${runSetup(parts.setup)}
cd "$folder" || exit
python=$(command -v python || command -v python3) || { echo "The image has no Python." >&2; exit 1; }
${install(parts)}
mapfile -t tasks <"$index.tasks"
shopt -s nullglob
rm -rf runs probes
mkdir -p shards .work/checkpoints .work/saved "$outputs"/results "$outputs"/weights "$outputs"/checkpoints || exit
${copies.join("\n")}

for name in "\${tasks[@]}"; do
  [ -f "$outputs/checkpoints/$name.pt" ] || continue
  cp "$outputs/checkpoints/$name.pt" .work/checkpoints/ && touch -r ".work/checkpoints/$name.pt" ".work/saved/$name"
done

# A file appears under its name only when it is whole.
put() { cp "$1" "$2.part" && mv -f "$2.part" "$2"; }

saved=
save_results() {
  local records=(runs/*.json probes/*.json) record file name
  [ "\${records[*]}" != "$saved" ] || return 0
  for record in "\${records[@]}"; do
    name=$(basename "$record" .json)
    [ -d "weights/$name" ] || continue
    tar -cf weights.tar "runs/$name".{json,csv} "weights/$name" && put weights.tar "$outputs/${weightsPath("$name")}" || return
    rm -r "weights/$name"
    echo "yardstick: weights $name"
  done
  for record in "\${records[@]}"; do
    for file in "\${record%.json}".{json,csv,log,out,attempts}; do [ ! -e "$file" ] || echo "$file"; done
  done | tar -czf results.tar.gz -T - || return
  put results.tar.gz "$outputs/${resultsPath(`${parts.submission.id}-$index`)}" || return
  saved=\${records[*]}
  echo "yardstick: saved $(sha256sum <results.tar.gz)"
}

save() {
  save_results || return
  local name checkpoint
  for name in "\${tasks[@]}"; do
    checkpoint=.work/checkpoints/$name.pt
    if [ "$checkpoint" -nt ".work/saved/$name" ]; then
      ln -f "$checkpoint" .work/saving && put .work/saving "$outputs/checkpoints/$name.pt" &&
        touch -r .work/saving ".work/saved/$name"
    elif [[ ! -e $checkpoint && -e .work/saved/$name && $saved == *"/$name.json"* ]]; then
      rm -f "$outputs/checkpoints/$name.pt" ".work/saved/$name"
    fi
  done
}

"$python" -m yardstick plan.json --deadline=$((${parts.workingS} - SECONDS)) --only "@$index.tasks"${parts.needsGpu ? " --require-gpu" : ""} &
child=$!
trap 'kill -TERM "$child"' TERM INT
while kill -0 "$child" 2>/dev/null; do
  sleep ${SAVE_EVERY_S}
  save
done
wait "$child"
status=$?
save
save_results || exit
echo yardstick: ended

if [ "$status" = 3 ]; then
  echo '{"event": "note", "message": "A job stopped with work left. Run the study again to go on from its checkpoints"}'
  status=0
fi
exit "$status"
`;
}
