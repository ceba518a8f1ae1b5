import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { tableOf } from "../core/figure";
import { lacksShared, sharedPath } from "../testing/needs";
import { compareStudy } from "../verdict/study";
import { isOriginFolder, loadOriginFolder } from "./origin";
import { readLog } from "./read";
import { folder, runFiles } from "./testing/files";

const SWEEP = [
  { variant: "ref", model: "gpt-30m", some_bytes: 12 },
  { variant: "flash", model: "gpt-355m", exit: 1, stderr: "Traceback\nOutOfMemoryError\n" },
];
const RESULTS = JSON.stringify({
  stages: { install: { status: "ok" }, stage_a: { status: "FAIL", error: "timed out" } },
  env: { gpu: "a GPU" },
  mem_sweep: SWEEP,
  gpt_arms: {
    flash_s0: { arm: "flash", init_seed: 0, steps: 30, val_loss: "bare", diverged: true },
    ref_s1: { exit: -9, stderr: "" },
    linear_s0: { skipped: "no time" },
  },
}).replace('"bare"', "NaN");

const falling = (step: number) => 9 - step / 10;
const job = (more = {}) =>
  folder({
    ...runFiles("ref", 0, 40, falling),
    "results.json": RESULTS,
    "mem_sweep.json": JSON.stringify(SWEEP),
    ...more,
  });

describe("a folder of the original driver", () => {
  it("opens as a study, with its failures and nothing made up", () => {
    const results = loadOriginFolder(job());
    expect(results.runs.map(({ label, record }) => [label, record])).toEqual([
      ["flash_s0", null],
      ["ref_s0", null],
    ]);
    const [, probes, failures] = results.tables?.map(({ table }) => table) ?? [];
    expect([results.plan.tasks, results.probes, results.imported]).toEqual([[], [], true]);
    expect(probes).toEqual(tableOf(SWEEP.slice(0, 1)));
    expect(failures?.rows.map((row) => row.join(" "))).toEqual([
      "stage stage_a failed timed out",
      "probe gpt-355m flash failed exit code 1: OutOfMemoryError",
      "ref_s1 failed exit code -9",
      "linear_s0 skipped no time",
    ]);
    expect(compareStudy(results)).toMatchObject([
      { candidate: "flash", reference: "ref", verdict: "diverged" },
    ]);
    expect(results.tables?.map(({ table }) => table.rows.length)).toEqual([2, 1, 4, 1]);
    expect(results.absent).toContainEqual({ label: "linear_s0", arm: "linear", reason: "skipped" });
  });

  it("is listed whole, also by way of results.json", () => {
    const dir = job();
    for (const path of [dir, join(dir, "results.json"), join(dir, "mem_sweep.json")]) {
      const { series, notes } = readLog(path);
      expect(series.map(({ name }) => name)).toEqual([
        "flash_s0 - val_loss",
        "ref_s0 - loss",
        "ref_s0 - val_loss",
      ]);
      expect(notes).toContain("linear_s0 skipped: no time");
    }
  });

  it("reads a renamed results.json, and a summary with its curve", () => {
    const dir = folder({ ...runFiles("ref", 0, 40, falling), "results (1).json": RESULTS });
    expect(readLog(join(dir, "results (1).json")).runs.map(({ name }) => name)).toEqual([
      "flash_s0",
      "ref_s0",
    ]);
    expect(readLog(join(dir, "ref_s0.json")).series.map(({ name }) => name)).toEqual(["loss", "val_loss"]);
  });

  it("is read past a cut file, which is named", () => {
    const { runs, tables, notes } = loadOriginFolder(job({ "results.json": RESULTS.slice(0, 50) }));
    const probes = tables?.find(({ title }) => title === "Imported memory probes");
    expect([runs.length, probes?.table.rows.length]).toEqual([1, 1]);
    expect(notes?.join()).toMatch(/results\.json: the JSON is cut/);
  });

  it("reads a run the same untouched or saved again, and notes a cut one", () => {
    const files = runFiles("ref", 0, 40, (step) => (step === 7 ? Number.NaN : falling(step)));
    const csv = files["ref_s0.csv"] as string;
    const saved = (text: string) => readLog(folder({ ...files, "ref_s0.csv": text }));
    expect(saved(csv.replaceAll(",", ";").replaceAll(".", ",")).runs).toEqual(saved(csv).runs);
    expect(saved(csv.replaceAll(".", ",")).notes.join()).toContain("decimal commas");
    expect(saved(csv.slice(0, csv.indexOf("\n20,") + 1)).notes.join()).toContain("the curve ends at step 19");
  });

  it("keeps a run whose columns were renamed and moved in a spreadsheet", () => {
    const csv = "Loss,Step,Elapsed S\n9,0,0.1\n8,1,0.2\n";
    const [run] = loadOriginFolder(folder({ ...runFiles("ref", 0, 2, falling), "ref_s0.csv": csv })).runs;
    expect([[...(run?.train.values ?? [])], run?.val.steps[0]]).toEqual([[9, 8], 2]);
  });

  it("says why it has no losses", () => {
    const dir = folder({
      "results.json": '{"stages": {"install": {"status": "FAIL", "error": "no network"}}}',
    });
    expect(() => readLog(dir)).toThrow(/stage install failed: no network/);
    expect(loadOriginFolder(dir).runs).toEqual([]);
  });

  it("is told from other folders", () => {
    expect([job(), folder(runFiles("ref", 0, 2, falling))].map(isOriginFolder)).toEqual([true, true]);
    const others = [
      job({ "study.json": "{}" }),
      folder({ "results.json": '{"accuracy": 1}' }),
      join(job(), "absent"),
    ];
    expect(others.map(isOriginFolder)).toEqual([false, false, false]);
  });
});

describe.skipIf(lacksShared())("the original trainer's real output", () => {
  it("is inconclusive at a common step, and its linear arm is found out", () => {
    const [flash, linear] = compareStudy(loadOriginFolder(sharedPath("origin/sample-output")));
    expect(flash).toMatchObject({
      candidate: "flash",
      verdict: "inconclusive",
      step: 1110,
      gap: expect.closeTo(-0.025, 3),
    });
    expect(flash?.details.join()).toContain("The lengths differ");
    expect(linear?.warnings.find(({ code }) => code === "no-effect")?.message).toMatch(
      /curves of linear and flash/,
    );
  });
});
