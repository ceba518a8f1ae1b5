import { cpSync, existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { describe, expect, it } from "vitest";
import { loadStudy } from "../design/load";
import { openStudy } from "../design/open";
import { exportStudy } from "../launch/exchange/export";
import { mergeStudy } from "../launch/exchange/merge";
import { setUpPython } from "../launch/python/packages";
import { runStudy } from "../launch/run";
import { readLog } from "../logs/read";
import { hasDiverged } from "../stats/divergence";
import { COMMAND, filesIn, ON_CPU, SCRIPT, waitUntil } from "../testing/command";
import { scratchFolder, write } from "../testing/scratch";

/** A study whose `other_s1` logs these losses on its first try, wherever that is, and then does `end`. */
function unluckyOnce(losses: unknown[], end = "exit 1") {
  const [dir, tried] = [join(scratchFolder(), "study"), join(scratchFolder(), "tried")];
  const rows = losses.map((loss, at) => `{"step": ${at + 1}, "val_loss": ${loss}}`).join("\n");
  const first = `echo '${rows}' >"$3/metrics.jsonl"; touch '${tried}'; ${end}`;
  write(join(dir, "train.sh"), `if [ "$1$2" = 12 ] && [ ! -e '${tried}' ]; then ${first}; fi\n${SCRIPT}`);
  write(join(dir, "study.json"), JSON.stringify(COMMAND));
  return { dir, tried };
}

const run = (dir: string) => runStudy(openStudy(dir));

/** Format 1 had a failure's record and logs, and no folder of attempts. */
function dropAttempts(dir: string) {
  const folders = filesIn(dir, "runs", ".attempts");
  expect(folders).toHaveLength(1);
  rmSync(folders[0] as string, { recursive: true });
}

/** Exports what is missing now. The function that it gives runs that, and merges the archive. */
async function elsewhere(dir: string, inFormat1 = false) {
  const job = scratchFolder();
  await exportStudy(openStudy(dir), job);
  const archive = join(scratchFolder(), "results.tar.gz");
  const train = async () => {
    const { executable } = await setUpPython(["command"]);
    const env = { ...ON_CPU, PYTHONPATH: "", PYTHONSAFEPATH: "" };
    await execa(executable, ["-m", "yardstick", "plan.json"], { cwd: job, env, reject: false });
    if (inFormat1) dropAttempts(job);
    await execa("tar", ["-czf", archive, "runs"], { cwd: job });
  };
  return { train, merge: () => mergeStudy(openStudy(dir), archive) };
}

/** The runs that stand against a yes, in a copy of the study as git would carry it. */
async function blamed(dir: string) {
  const copy = scratchFolder();
  cpSync(dir, copy, { recursive: true });
  rmSync(join(copy, ".work"), { recursive: true });
  const { runs } = await loadStudy(openStudy(copy));
  expect(runs).toHaveLength(4);
  const labels = runs.filter((one) => hasDiverged(one) || one.crash).map(({ label }) => label);
  // `compare` reads the same folder as logs.
  expect(readLog(copy).lost?.map(({ name }) => name?.split("-")[0])).toEqual(labels);
  return labels;
}

describe.each([
  ["a loss that is not finite", [8, 7, "NaN"], ["other_s1"]],
  ["a finite blow-up", [8, 2, 2, 900, 900], ["other_s1"]],
  ["a failure with a healthy curve", [8, 7], []],
])("%s, and then a luckier try", (_, losses, expected) => {
  it("in the same folder", async () => {
    const { dir } = unluckyOnce(losses);
    await run(dir);
    await run(dir);
    expect(await blamed(dir)).toEqual(expected);
  });

  it.each([2, 1])("in an export that knows nothing of the first, which is in format %i", async (format) => {
    const { dir } = unluckyOnce(losses);
    const job = await elsewhere(dir);
    await run(dir);
    if (format === 1) dropAttempts(dir);
    await job.train();
    await job.merge();
    expect(await blamed(dir)).toEqual(expected);
  });

  it.each([2, 1])("here, before the first is merged from format %i", async (format) => {
    const { dir } = unluckyOnce(losses);
    const job = await elsewhere(dir, format === 1);
    await job.train();
    await run(dir);
    await job.merge();
    expect(await blamed(dir)).toEqual(expected);
  });

  it("after the first was stopped by hand", async () => {
    const { dir, tried } = unluckyOnce(losses, "sleep 100");
    const stop = new AbortController();
    const running = runStudy(openStudy(dir), { signal: stop.signal }).catch(() => null);
    await waitUntil(() => existsSync(tried), "the first try has logged");
    stop.abort();
    await running;
    await run(dir);
    expect(await blamed(dir)).toEqual(expected);
  });
});

describe("a blow-up that an edited config file mends is forgotten", () => {
  const script = (end: string) => `import json, sys, time
lr = json.load(open("config.json"))["lr"]
for step in 1, 2, 3:
    print(f"step {step} val_loss {9 - step + int(sys.argv[1]) / 9 if lr < 1 else 'nan'}")
if lr >= 1:
    open(sys.argv[3] + "/reached", "w").close()
    ${end}
`;

  it.each(["sys.exit(1)", "time.sleep(100)"])("after %s", async (end) => {
    const dir = scratchFolder();
    const { executable } = await setUpPython(["command"]);
    const command = [executable, "train.py", ...COMMAND.command.slice(2)];
    write(join(dir, "train.py"), script(end));
    write(join(dir, "study.json"), JSON.stringify({ ...COMMAND, command, files: ["train.py"] }));
    write(join(dir, "config.json"), '{"lr": 1}');
    const stop = new AbortController();
    const running = runStudy(openStudy(dir), { signal: stop.signal }).catch(() => null);
    await waitUntil(
      () => filesIn(dir, ".work/out", "").some((out) => existsSync(join(out, "reached"))),
      "it blew up",
    );
    if (end.includes("exit")) await running;
    write(join(dir, "config.json"), '{"lr": 0.1}');
    stop.abort();
    await running;
    await run(dir);
    expect(filesIn(dir, "runs", ".attempts")).not.toEqual([]);
    expect(await blamed(dir)).toEqual([]);
  });
});
