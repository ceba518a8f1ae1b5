/** Kills each kind of process at seeded moments. `npm run soak` does the same many more times. */

import { randomUUID } from "node:crypto";
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { execa } from "execa";
import fc from "fast-check";
import { afterAll, beforeAll, expect, it } from "vitest";
import { orNull } from "../core/errors";
import { makeStudy, SMALL } from "../design/testing/studies";
import { COMMAND, filesIn, numbersOf, recordsIn, waitUntil, yardstick } from "../testing/command";
import { scratchFolder, write } from "../testing/scratch";
import { setUpPython } from "./python/packages";

const SOAK = JSON.parse(process.env.YARDSTICK_SOAK ?? "null");
const SIGNALS = ["SIGINT", "SIGTERM", "SIGKILL"] as const;
const LAUNCHERS = { yardstick: /cli\/main\.js run /, supervisor: / --lifeline / };
const REAPER = { reaper: /\/reaper\.py / };

/** Every process inherits this, however far it strays from its parent. */
const env = { YARDSTICK_KILLS: randomUUID() };

/** It appends, so a run that did not start in an empty folder shows. One helper outlives it in a session of its own. */
const SCRIPT = `set -e
perl -e 'use POSIX; setsid; sleep 1000' soak-helper &
for step in 1 2 3 4; do
  perl -e 'select undef, undef, undef, 0.1' soak-child
  echo "{\\"step\\": $step, \\"val_loss\\": $((9 - step)).$2$1}" >>"$3/metrics.jsonl"
done
`;

const WORKLOADS = {
  training: {
    make: () => makeStudy({ recipe: { ...SMALL.recipe, steps: 80, evalEvery: 20 }, checkpointEveryS: 0.1 }),
    runs: 4,
    targets: { ...LAUNCHERS, worker: / yardstick\.worker /, ...(SOAK && REAPER) },
    isUnderWay: (dir: string, since: number) =>
      filesIn(dir, "runs", ".csv").some((file) => (orNull(() => statSync(file).mtimeMs) ?? 0) > since),
    numbersOf,
  },
  command: {
    make() {
      const dir = scratchFolder();
      write(join(dir, "train.sh"), SCRIPT);
      write(join(dir, "study.json"), JSON.stringify({ ...COMMAND, seeds: 5 }));
      return dir;
    },
    runs: 10,
    targets: {
      ...LAUNCHERS,
      ...REAPER,
      script: /^sh train\.sh /,
      child: /^perl .* soak-child/,
      helper: /^perl .* soak-helper/,
    },
    isUnderWay: async () => (await processes()).some(({ args }) => args.startsWith("sh train.sh")),
    numbersOf: (dir: string) =>
      finishedIn(dir).map(({ id, task }) => [
        id,
        readFileSync(join(dir, "runs", `${task.name}.out`, "metrics.jsonl"), "utf8"),
      ]),
  },
};
type Name = keyof typeof WORKLOADS;

/** Each signal meets each kind of process in turn. One kill in four comes during start-up. */
function drawKills(names: Name[], count: number, seed: number) {
  const kinds = names.flatMap((name) =>
    Object.entries<RegExp>(WORKLOADS[name].targets).map(([target, pattern]) => ({ name, target, pattern })),
  );
  const draws = fc.sample(fc.noBias(fc.tuple(fc.nat(3), fc.nat(600))), { seed, numRuns: count });
  return draws.map(([quarter, delayMs], index) => ({
    ...(kinds[index % kinds.length] as (typeof kinds)[number]),
    signal: SIGNALS[Math.floor(index / kinds.length) % SIGNALS.length],
    isEarly: quarter === 0,
    delayMs,
  }));
}

const NAMES: Name[] = SOAK?.workload ? [SOAK.workload] : ["training", "command"];
const KILLS = SOAK
  ? drawKills(NAMES, Number(SOAK.kills), Number(SOAK.seed))
  : [...drawKills(["training"], 9, 20), ...drawKills(["command"], 6, 20)];

const start = (dir: string) => yardstick(["run", dir, "--workers", "1"], { env });
const finishedIn = (dir: string) => recordsIn(dir).filter(({ status }) => status === "ok");
const logsIn = (dir: string) => filesIn(dir, "runs", ".log").map((file) => readFileSync(file, "utf8"));
const send = (pid: number, signal?: string) => orNull(() => process.kill(pid, signal)) ?? false;

/** `e` appends each process's environment to its arguments. */
async function processes() {
  const { stdout } = await execa("ps", ["axeww", "-o", "pid=,args="], { lines: true });
  return stdout
    .filter((line) => line.includes(env.YARDSTICK_KILLS))
    .map((line) => ({ pid: Number.parseInt(line, 10), args: line.replace(/^\s*\d+ /, "") }));
}

async function finish(name: Name, dir: string): Promise<unknown[]> {
  const { exitCode, stderr } = await start(dir);
  expect(exitCode, stderr).toBe(0);
  expect(await processes()).toEqual([]);
  expect(filesIn(dir, ".work/checkpoints", "")).toEqual([]);
  return WORKLOADS[name].numbersOf(dir);
}

const known: Partial<Record<Name, unknown[]>> = {};

async function undisturbed(name: Name) {
  known[name] ??= await finish(name, WORKLOADS[name].make());
  expect(known[name]).toHaveLength(WORKLOADS[name].runs);
  return known[name];
}

/** False if the study ended before the signal could be sent. */
async function runAndKill(dir: string, { name, target, pattern, signal, ...when }: (typeof KILLS)[number]) {
  const [startedAt, before] = [Date.now(), finishedIn(dir)];
  const command = start(dir);
  const hasEnded = () => command.exitCode !== null || command.signalCode !== null;
  if (!when.isEarly)
    await waitUntil(() => hasEnded() || WORKLOADS[name].isUnderWay(dir, startedAt), "a run starts");
  await sleep(when.delayMs);
  let wasSent = false;
  await waitUntil(async () => {
    const victim = (await processes()).find(({ args }) => pattern.test(args));
    wasSent = victim !== undefined && send(victim.pid, signal);
    return wasSent || hasEnded();
  }, `the ${target} starts`);
  // The other runs go on after one has died. Stop them, so that work is left for later kills.
  if (!(target in LAUNCHERS)) await sleep(200).then(() => command.kill("SIGINT"));
  await waitUntil(hasEnded, `yardstick ends after ${signal} to the ${target}`);
  const isClear = async () => (await processes()).length === 0;
  await waitUntil(isClear, `no process is left after ${signal} to the ${target}`);
  expect(finishedIn(dir)).toEqual(expect.arrayContaining(before));
  return wasSent;
}

beforeAll(() => setUpPython(["base"]).then(() => {}), 900_000);

afterAll(async () => {
  for (const { pid } of await processes()) send(pid, "SIGKILL");
});

it.each(NAMES)(
  "%s ends in the same numbers after kills at seeded random moments",
  async (name) => {
    const kills = KILLS.filter((kill) => kill.name === name);
    const studies = [WORKLOADS[name].make()];
    for (const [index, kill] of kills.entries()) {
      if (SOAK) console.error(`${name} ${index + 1}/${kills.length}: ${kill.signal} to the ${kill.target}`);
      if (await runAndKill(studies.at(-1) as string, kill)) continue;
      // A fast machine gets through the study first.
      studies.push(WORKLOADS[name].make());
      expect(await runAndKill(studies.at(-1) as string, kill)).toBe(true);
    }
    for (const dir of studies) expect(await finish(name, dir)).toEqual(await undisturbed(name));
    if (name === "training" && !SOAK) expect(studies.flatMap(logsIn).join()).toContain("resumed at step");
  },
  900_000 + 60_000 * KILLS.length,
);

it.skipIf(SOAK)("two commands on one study neither repeat nor damage a run", async () => {
  const dir = WORKLOADS.training.make();
  const commands = await Promise.all([start(dir), start(dir)]);
  expect(commands.map(({ exitCode }) => exitCode)).toEqual([0, 0]);
  expect(numbersOf(dir)).toEqual(await undisturbed("training"));
  expect(logsIn(dir).map((log) => log.match(/] step 0 /g)?.length)).toEqual([1, 1, 1, 1]);
});
