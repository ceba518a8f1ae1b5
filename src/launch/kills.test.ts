import { readFileSync, statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { beforeAll, expect, it } from "vitest";
import { makeStudy, SMALL } from "../design/testing/studies";
import { filesIn, numbersOf, processesOf, recordsIn, waitUntil, yardstick } from "../testing/command";
import { setUpPython } from "./python/packages";

const STUDY = { recipe: { ...SMALL.recipe, steps: 80, evalEvery: 20 }, checkpointEveryS: 0.1 };
const SIGNALS = ["SIGINT", "SIGTERM", "SIGKILL"] as const;
const TARGETS = ["command", "worker", "supervisor"] as const;

/** Each signal meets each target once. Most kills wait for training, which a kill at start-up never reaches. */
const KILLS = fc.sample(fc.noBias(fc.nat(999)), { seed: 20, numRuns: 9 }).map((thousandths, index) => {
  const inTraining = index % 5 < 3;
  const delayMs = thousandths * (inTraining ? 0.4 : 1.5);
  return { signal: SIGNALS[index % 3], target: TARGETS[Math.floor(index / 3) % 3], inTraining, delayMs };
});

let undisturbed: ReturnType<typeof numbersOf>;

beforeAll(async () => {
  await setUpPython(["base"]);
  const dir = makeStudy(STUDY);
  expect(await yardstick(["run", dir])).toMatchObject({ exitCode: 0 });
  undisturbed = numbersOf(dir);
  expect(undisturbed).toHaveLength(4);
}, 900_000);

function hasTrainedSince(dir: string, since: number): boolean {
  return filesIn(dir, "runs", ".csv").some((file) => statSync(file).mtimeMs > since);
}

/** False if the study ended before the signal could be sent. */
async function runAndKill(dir: string, { signal, target, inTraining, delayMs }: (typeof KILLS)[number]) {
  const startedAt = Date.now();
  const command = yardstick(["run", dir, "--workers", "1"]);
  const hasEnded = () => command.exitCode !== null || command.signalCode !== null;
  const mark = { command: "main.js", worker: "yardstick.worker", supervisor: "--lifeline" }[
    target ?? "command"
  ];
  const send = async () => {
    const victim = (await processesOf(dir)).find((found) => found.command.includes(mark));
    try {
      return victim !== undefined && process.kill(victim.pid, signal);
    } catch {
      return false;
    }
  };
  if (inTraining) await waitUntil(() => hasEnded() || hasTrainedSince(dir, startedAt), "training starts");
  await sleep(delayMs);
  let wasSent = false;
  await waitUntil(async () => {
    wasSent = await send();
    return wasSent || hasEnded();
  }, `the ${target} starts`);
  // The other runs go on after a worker's crash; stop them, so that there is work left for later kills.
  if (target === "worker") await sleep(300).then(() => command.kill("SIGINT"));
  await command;
  await waitUntil(async () => (await processesOf(dir)).length === 0, "no process is left");
  return wasSent;
}

it("ends in the same numbers after 9 kills at seeded random moments", async () => {
  const studies = [makeStudy(STUDY)];
  for (const kill of KILLS) {
    const finished = () => recordsIn(studies.at(-1) as string).filter(({ status }) => status === "ok");
    const before = finished();
    if (await runAndKill(studies.at(-1) as string, kill)) {
      expect(finished()).toEqual(expect.arrayContaining(before));
    } else {
      // A fast machine gets through the study first.
      studies.push(makeStudy(STUDY));
      expect(await runAndKill(studies.at(-1) as string, kill)).toBe(true);
    }
  }
  for (const dir of studies) {
    expect(await yardstick(["run", dir])).toMatchObject({ exitCode: 0 });
    expect(numbersOf(dir)).toEqual(undisturbed);
    expect(filesIn(dir, ".work/checkpoints", "")).toEqual([]);
  }
  const logs = studies
    .flatMap((dir) => filesIn(dir, "runs", ".log"))
    .map((file) => readFileSync(file, "utf8"));
  expect(logs.join()).toContain("resumed at step");
}, 900_000);

it("two commands on one study neither repeat nor damage a run", async () => {
  const dir = makeStudy(STUDY);
  const commands = await Promise.all([1, 2].map(() => yardstick(["run", dir, "--workers", "1"])));
  expect(commands.map(({ exitCode }) => exitCode)).toEqual([0, 0]);
  expect(numbersOf(dir)).toEqual(undisturbed);
  const starts = filesIn(dir, "runs", ".log").map(
    (file) => readFileSync(file, "utf8").match(/] step 0 /g)?.length,
  );
  expect(starts).toEqual([1, 1, 1, 1]);
});
