/**
 * `npm run soak [-- --kills N --seed N --workload training|command]`: kills every kind of process at seeded moments. No process may be
 * left, no finished result may change, and each study must end in the numbers of an undisturbed one.
 */

import assert from "node:assert/strict";
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { execa } from "execa";
import fc from "fast-check";
import { root } from "./stamp.mjs";

const { values: flags } = parseArgs({
  options: {
    kills: { type: "string", default: "200" },
    seed: { type: "string", default: "1" },
    workload: { type: "string" },
  },
});
const SIGNALS = ["SIGINT", "SIGTERM", "SIGKILL"];
const home = mkdtempSync(join(tmpdir(), "yardstick-soak-"));

/** Every process of the soak inherits this, however far it strays from its parent. */
const MARK = `YARDSTICK_SOAK=${basename(home)}`;

const seconds = () => Math.round(performance.now() / 1000);

function shard(tokens, stride) {
  const header = new Int32Array(256);
  header.set([20240520, 1, tokens]);
  const body = Uint16Array.from({ length: tokens }, (_, at) => (at * stride + ((at * at) % 5)) % 64);
  return Buffer.concat([Buffer.from(header.buffer), Buffer.from(body.buffer)]);
}

/** It appends, so a run that did not start in an empty folder shows. One helper outlives it in a session of its own. */
const SCRIPT = `set -e
perl -e 'use POSIX; setsid; sleep 1000' soak-helper &
for step in 1 2 3 4; do
  perl -e 'select undef, undef, undef, 0.1' soak-child
  echo "{\\"step\\": $step, \\"val_loss\\": $((9 - step)).$2$1}" >>"$3/metrics.jsonl"
done
`;

const LAUNCHERS = { yardstick: /cli\/main\.js run /, supervisor: / --lifeline / };
const REAPER = /\/reaper\.py /;

const WORKLOADS = {
  training: {
    files: { "train.bin": shard(20_000, 7), "val.bin": shard(2000, 11) },
    settings: {
      model: "gpt-tiny",
      corpus: { train: "train.bin", val: "val.bin", vocab: 64 },
      recipe: { steps: 100, batch: 2, context: 16, lr: 3e-3, warmup: 2, evalEvery: 25, evalBatches: 2 },
      arms: ["ref", "flash"].map((name) => ({ name, probe: false })),
      seeds: 2,
      checkpointEveryS: 0.1,
    },
    targets: { ...LAUNCHERS, reaper: REAPER, worker: / yardstick\.worker / },
    isUnderWay: (dir, since) =>
      filesIn(dir, ".csv").some((file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs > since),
  },
  command: {
    files: { "train.sh": SCRIPT },
    settings: {
      command: ["sh", "train.sh", "{seed}", "{level}", "{out}"],
      files: ["train.sh"],
      arms: [1, 2].map((level) => ({ name: `level${level}`, vars: { level } })),
      seeds: 5,
    },
    targets: {
      ...LAUNCHERS,
      reaper: REAPER,
      script: /^sh train\.sh /,
      child: /^perl .* soak-child/,
      helper: /^perl .* soak-helper/,
    },
    isUnderWay: async () => (await processes()).some(({ args }) => args.startsWith("sh train.sh")),
  },
};

const workloads = flags.workload ? [flags.workload] : Object.keys(WORKLOADS);

function makeStudy({ files, settings }) {
  const dir = mkdtempSync(join(home, "study-"));
  for (const [name, content] of Object.entries({ ...files, "study.json": JSON.stringify(settings) })) {
    writeFileSync(join(dir, name), content);
  }
  return dir;
}

function filesIn(dir, extension) {
  const runs = join(dir, "runs");
  const names = existsSync(runs) ? readdirSync(runs).sort() : [];
  return names.filter((name) => name.endsWith(extension)).map((name) => join(runs, name));
}

/** Every number of each finished run but its times and memory. */
function resultsOf(dir) {
  return filesIn(dir, ".json").flatMap((file) => {
    const { id, status, evals, final_loss, state_trace, state_error, task } = JSON.parse(
      readFileSync(file, "utf8"),
    );
    if (status !== "ok") return [];
    const curve = readFileSync(
      file.replace(/json$/, task.kind === "run" ? "csv" : "out/metrics.jsonl"),
      "utf8",
    );
    return JSON.stringify([
      id,
      evals,
      final_loss,
      state_trace,
      state_error,
      curve.replace(/^(\d+),[^,]*/gm, "$1"),
    ]);
  });
}

/** `e` appends each process's environment to its arguments. */
async function processes() {
  const { stdout } = await execa("ps", ["axeww", "-o", "pid=,args="], { lines: true });
  return stdout
    .filter((line) => line.includes(MARK))
    .map((line) => ({ pid: Number.parseInt(line, 10), args: line.replace(/^\s*\d+ /, "") }));
}

function send(pid, signal) {
  try {
    return process.kill(pid, signal);
  } catch {
    return false;
  }
}

function start(dir) {
  const env = { CUDA_VISIBLE_DEVICES: "", YARDSTICK_SOAK: basename(home) };
  const args = [join(root, "dist", "cli", "main.js"), "run", dir, "--workers", "1"];
  return execa(process.execPath, args, { env, reject: false, all: true });
}

async function waitUntil(holds, what) {
  for (const giveUpAt = Date.now() + 120_000; !(await holds()); await sleep(40)) {
    assert(Date.now() < giveUpAt, `Gave up waiting until ${what}.`);
  }
}

async function finish(dir) {
  const { exitCode, all } = await start(dir);
  assert.equal(exitCode, 0, all);
  assert.deepEqual(await processes(), [], "Processes are left after a whole study.");
  return resultsOf(dir);
}

/** False if the study ended before the signal could be sent. */
async function runAndKill(dir, { workload, target, signal, isEarly, delayMs }) {
  const { targets, isUnderWay } = WORKLOADS[workload];
  const [startedAt, before] = [Date.now(), resultsOf(dir)];
  const running = start(dir);
  const hasEnded = () => running.exitCode !== null || running.signalCode !== null;
  if (!isEarly) await waitUntil(() => hasEnded() || isUnderWay(dir, startedAt), "a run starts");
  await sleep(delayMs);
  let wasSent = false;
  await waitUntil(async () => {
    const victim = (await processes()).find(({ args }) => targets[target].test(args));
    wasSent = victim !== undefined && send(victim.pid, signal);
    return wasSent || hasEnded();
  }, `the ${target} starts`);
  // The other runs go on after one has died. Stop them, so that work is left for later kills.
  if (!(target in LAUNCHERS)) await sleep(200).then(() => running.kill("SIGINT"));
  await waitUntil(hasEnded, "yardstick ends");
  await waitUntil(async () => (await processes()).length === 0, "no process is left");
  await running;
  const after = new Set(resultsOf(dir));
  assert(
    before.every((result) => after.has(result)),
    "A finished result has changed.",
  );
  return wasSent;
}

/** Each signal meets each kind of process in turn. One kill in four comes during start-up. */
function drawKills(count, seed) {
  const kinds = workloads.flatMap((workload) =>
    Object.keys(WORKLOADS[workload].targets).map((target) => ({ workload, target })),
  );
  const draws = fc.sample(fc.noBias(fc.tuple(fc.nat(3), fc.nat(600))), { seed, numRuns: count });
  return draws.map(([quarter, delayMs], index) => ({
    ...kinds[index % kinds.length],
    signal: SIGNALS[Math.floor(index / kinds.length) % SIGNALS.length],
    isEarly: quarter === 0,
    delayMs,
  }));
}

async function soak(workload, kills) {
  const undisturbed = await finish(makeStudy(WORKLOADS[workload]));
  assert.equal(undisturbed.length, 2 * WORKLOADS[workload].settings.seeds);
  let [dir, studies] = [makeStudy(WORKLOADS[workload]), 1];
  const check = async () => assert.deepEqual(await finish(dir), undisturbed, `${dir} has other numbers.`);
  for (const [index, kill] of kills.entries()) {
    console.error(
      `${seconds()} s, ${workload} ${index + 1}/${kills.length}: ${kill.signal} to the ${kill.target}`,
    );
    while (!(await runAndKill(dir, kill))) {
      await check();
      [dir, studies] = [makeStudy(WORKLOADS[workload]), studies + 1];
    }
  }
  await check();
  console.log(
    `${workload}: ${kills.length} kills in ${studies} studies, all ending in the undisturbed numbers.`,
  );
}

const kills = drawKills(Number(flags.kills), Number(flags.seed));
try {
  for (const workload of workloads)
    await soak(
      workload,
      kills.filter((kill) => kill.workload === workload),
    );
  console.log(`No process was left by ${kills.length} kills with seed ${flags.seed}, in ${seconds()} s.`);
  rmSync(home, { recursive: true });
} catch (error) {
  console.error(`${error.message}\nThe studies are kept in ${home}.`);
  for (const { pid, args } of await processes()) {
    console.error(`Ending ${pid}: ${args.split(/ \w+=/)[0]}`);
    send(pid, "SIGKILL");
  }
  process.exitCode = 1;
}
