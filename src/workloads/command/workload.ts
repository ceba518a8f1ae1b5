/** The user's own training script. */

import { basename, dirname, resolve } from "node:path";
import { quote } from "shlex";
import type { CommandTask } from "../../core/plan";
import type { CommandRecord } from "../../core/records";
import { formatDuration } from "../../core/units";
import { readCommandOutput } from "../../logs/command-output";
import { distinct } from "../../stats/words/numbers";
import type { ReadOutput } from "../../store/load";
import type { Workload } from "../workload";
import { COMMAND_KEYS, type CommandSettings } from "./settings";
import { finishedInput, whyAgain } from "./stale";
import { commandDrafter } from "./tasks";

const MAX_NAMES_SHOWN = 30;

const readOutput: ReadOutput = (folder, log, plan) => {
  const read = (name: string) => ({ name, ...readCommandOutput(folder, log, name) });
  const [first, ...others] = plan.metrics;
  const outputs = [read(first.name), ...others.map(({ name }) => read(name))] as const;
  const lacking = outputs.find(({ val }) => val.steps.length === 0);
  if (!lacking) {
    const { train, lr, stoppedEarly } = outputs[0];
    const crash = outputs.find((one) => one.crash)?.crash;
    const metrics = Object.fromEntries(outputs.map(({ name, val }) => [name, val]));
    const notes = distinct(outputs.flatMap((one) => one.notes));
    return { train, lr, crash, stoppedEarly, metrics, notes };
  }
  const { name, found, notes } = lacking;
  const shown = found.slice(0, MAX_NAMES_SHOWN).map((one) => JSON.stringify(one));
  const more = found.length > shown.length ? ` and ${found.length - shown.length} more` : "";
  const cure =
    found.length > 0
      ? `It gave ${shown.join(", ")}${more}. Name one of those as the "metric" in study.json, which reruns nothing.`
      : `It gave no metrics that we can read. Have the script write lines such as {"step": 100, ${JSON.stringify(name)}: 0.5} to {out}/metrics.jsonl.`;
  const place = `Its output is in ${basename(dirname(log))}/${basename(log)}.`;
  return [`The command gave no ${JSON.stringify(name)}.`, cure, ...notes, place].join(" ");
};

export const command = {
  name: "command",
  description: 'a study with a "command"',
  numerics: 1,
  keys: COMMAND_KEYS,
  defaultArms: ["baseline"],
  isExternal: true,
  requirements: "command",
  claims: (settings: CommandSettings) => settings.command !== undefined,
  drafter: commandDrafter,
  rebase: (settings: CommandSettings, rebase) => ({ ...settings, cwd: rebase(settings.cwd ?? ".") }),
  review: (_, missing: CommandTask[], valueFor) =>
    distinct(
      missing.flatMap((task) => whyAgain(task, valueFor(finishedInput(task.revision?.name))?.finished)),
    ),
  cost: ({ gpus }: CommandTask, gpu, like?: CommandRecord) => ({
    seconds: like?.elapsed_s ?? Number.NaN,
    tokens: 0,
    gpus: gpus ?? Number(gpu),
    pace: like && `${formatDuration(like.elapsed_s)} a run`,
  }),
  describe: (trial: CommandTask) =>
    trial.command.map((word) => (/^[\w=./{}:,+-]+$/.test(word) ? word : quote(word))).join(" "),
  readOutput,
  links: ({ cwd = "." }: CommandSettings, baseDir) => ({ ".work/project": resolve(baseDir, cwd) }),
  carried: (tasks: CommandTask[], valueFor) =>
    Object.fromEntries(
      tasks.flatMap(({ revision }) => {
        const { commit, folder } = (revision && valueFor(finishedInput(revision.name))) ?? {};
        return folder ? ["", ".json"].map((end) => [`.work/revisions/${commit}${end}`, folder + end]) : [];
      }),
    ),
  exportNotes: [
    "This runs the commands in plan.json, which are the study's own code, in your environment and in this folder.",
    "The study's `files` come from sources/. Put anything else that the commands read here too, or link the project:",
    "  mkdir -p .work && ln -s /path/to/project .work/project",
    "",
  ],
  exportWarning: (tasks: CommandTask[]) =>
    tasks.some(({ files }) => files === null)
      ? "The study lists no `files`, so none of your code is in the export. It has to be where the runs start."
      : undefined,
} satisfies Workload;
