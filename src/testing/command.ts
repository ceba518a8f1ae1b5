import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { execa, type Options } from "execa";
import { packagePath } from "../core/paths";
import type { RunRecord, TaskRecord } from "../core/records";
import type { SettingsInput } from "../design/settings/schema";

/** These tests are about processes and files, so they leave a GPU alone. */
export const ON_CPU = { CUDA_VISIBLE_DEVICES: "" };

/** A user's trainer, which also prints its variables and leaves a checkpoint. */
export const SCRIPT = `env
echo weights >"$3/model.pt"
for step in 1 2 3; do echo "{\\"step\\": $step, \\"val_loss\\": $((9 - step)).$2$1}"; done >"$3/metrics.jsonl"
`;

/** A study of that script, as `train.sh`. */
export const COMMAND = {
  command: ["sh", "train.sh", "{seed}", "{level}", "{out}"],
  files: ["train.sh"],
  vars: { level: 1 },
  arms: [{ name: "base" }, { name: "other", vars: { level: 2 } }],
  seeds: 2,
} satisfies SettingsInput;

/** Starts the built command. */
export function yardstick(args: string[], { env, cwd }: Pick<Options, "env" | "cwd"> = {}) {
  const main = packagePath("dist", "cli", "main.js");
  return execa(process.execPath, [main, ...args], { reject: false, cwd, env: { ...ON_CPU, ...env } });
}

/** The live processes whose command line names this study's folder. */
export async function processesOf(dir: string): Promise<{ pid: number; command: string }[]> {
  const { stdout } = await execa("ps", ["-axww", "-o", "pid=,args="], { lines: true });
  return stdout
    .filter((line) => line.includes(dir))
    .map((line) => ({ pid: Number.parseInt(line, 10), command: line }));
}

export async function waitUntil(holds: () => boolean | Promise<boolean>, what: string): Promise<void> {
  const giveUpAt = Date.now() + 100_000;
  while (!(await holds())) {
    if (Date.now() > giveUpAt) throw new Error(`Gave up waiting until ${what}.`);
    await sleep(20);
  }
}

export function filesIn(dir: string, part: string, extension: string): string[] {
  const folder = join(dir, part);
  const names = existsSync(folder) ? readdirSync(folder).sort() : [];
  return names.filter((name) => name.endsWith(extension)).map((name) => join(folder, name));
}

export function recordsIn(dir: string, part = "runs"): TaskRecord[] {
  return filesIn(dir, part, ".json").map((file) => JSON.parse(readFileSync(file, "utf8")));
}

/** Every number of a study's runs but the times. */
export function numbersOf(dir: string) {
  return (recordsIn(dir) as RunRecord[]).map(
    ({ id, task, status, evals, final_loss, state_trace, state_error }) => {
      const csv = readFileSync(join(dir, "runs", `${task.name}.csv`), "utf8");
      return {
        id,
        status,
        evals,
        final_loss,
        state_trace,
        state_error,
        rows: csv.replace(/^(\d+),[^,]*/gm, "$1"),
      };
    },
  );
}
