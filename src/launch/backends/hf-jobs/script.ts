import { chooseTasks, quote, requireCuda, runSetup } from "../shell";
import type { Submission } from "../submissions";
import { bundlePath, resultsPath } from "./storage";

export const MOUNTS = {
  inputs: "/yardstick/inputs",
  outputs: "/yardstick/outputs",
  corpus: "/yardstick/corpus",
};

export interface ShardCopy {
  from: "inputs" | "corpus";
  /** Within that mount. */
  source: string;
  /** Where the plan looks for it. */
  target: string;
}

export interface ScriptParts {
  submission: Submission;
  jobs: string[][];
  shards: ShardCopy[];
  setup: string[];
  needsCuda: boolean;
  /** Seconds from the script's start until runs must stop. */
  workingS: number;
}

const SAVE_EVERY_S = 2;

/** Unpacks the bundle and runs its script, so that the job's page shows none of the study's text. */
export function jobCommand(submission: Submission, index: number): string[] {
  const start = `cd "$(mktemp -d)" && tar -xzf "$2"/${quote(bundlePath(submission))} && exec bash job.sh "$@"`;
  return ["bash", "-c", start, "bash", String(index), MOUNTS.inputs, MOUNTS.outputs, MOUNTS.corpus];
}

/** Trains on the job's own disk, and copies whole files to the bucket: a mount is slow at appending. */
export function hfJobScript(parts: ScriptParts): string {
  const copies = parts.shards.map(
    ({ from, source, target }) => `cp "$${from}"/${quote(source)} ${quote(target)} || exit`,
  );
  return `index=$1 inputs=$2 outputs=$3 corpus=$4 folder=$PWD
${runSetup(parts.setup)}
cd "$folder" || exit
python -m pip install --quiet --no-input --requirement requirements.txt || exit
${parts.needsCuda ? requireCuda("python") : ""}
${chooseTasks(parts.jobs, "index")}
shopt -s nullglob
rm -rf runs probes
mkdir -p shards .work/checkpoints .work/saved "$outputs"/results "$outputs"/checkpoints || exit
${copies.join("\n")}

for name in "\${tasks[@]}"; do
  [ -f "$outputs/checkpoints/$name.pt" ] || continue
  cp "$outputs/checkpoints/$name.pt" .work/checkpoints/ && touch -r ".work/checkpoints/$name.pt" ".work/saved/$name"
done

# A file appears under its name only when it is whole.
put() { cp "$1" "$2.part" && mv -f "$2.part" "$2"; }

saved=
save_results() {
  local records=(runs/*.json probes/*.json) files=() record
  [ "\${records[*]}" != "$saved" ] || return 0
  for record in "\${records[@]}"; do files+=("\${record%.json}".*); done
  tar -czf results.tar.gz "\${files[@]}" || return
  put results.tar.gz "$outputs/${resultsPath(parts.submission, "$index")}" && saved=\${records[*]}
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

python -m yardstick plan.json --deadline=$((${parts.workingS} - SECONDS)) --only "\${tasks[@]}" &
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

if [ "$status" = 3 ]; then
  echo '{"event": "note", "message": "A job stopped with work left. Run the study again to go on from its checkpoints"}'
  status=0
fi
exit "$status"
`;
}
