import { join } from "node:path";
import { describe, expect, it } from "vitest";
import type { RunRecord } from "../../core/records";
import { gapOverSteps } from "../../stats/curves";
import type { Comparison } from "../../stats/types";
import { writeSyntheticStudy } from "../../store/testing/synthetic";
import { lacksShared, sharedPath } from "../../testing/needs";
import { scratchFolder, write } from "../../testing/scratch";
import { compareStudy } from "../../verdict/study";
import { readLog } from "../read";
import { WRITERS } from "../stores/testing/writers";
import { file, folder, lines, runFiles } from "../testing/files";
import { type CompareLogsOptions, compareLogs } from "./compare";

const compare = (ref: string[], candidate: string[], more: Partial<CompareLogsOptions> = {}) =>
  compareLogs({ ref, candidate, ...more }).comparison;
const warnings = ({ warnings }: Comparison) => warnings.map(({ message }) => message).join("\n");
const table = (...rows: string[]) => file(lines(...rows));
const ending = (loss: number | string) => table("step,loss,val_loss", "0,9,9", `500,4,${loss}`);

describe("final losses", () => {
  const [ref, candidate] = [file(lines(3.1, 3.2, 3.3)), file(lines(3.15, 3.26, 3.37))];

  it("are compared as groups, or in order when paired", () => {
    expect(compare([ref], [candidate])).toMatchObject({
      verdict: "inconclusive",
      paired: false,
      step: null,
      n: { reference: 3, candidate: 3 },
    });
    expect(compare([ref], [candidate], { paired: true })).toMatchObject({
      verdict: "worse",
      gap: expect.closeTo(0.06, 12),
    });
  });

  it("can face logs", () => {
    expect(compare([ref], [ending(3.2), ending(3.4)]).gap).toBeCloseTo(0.1, 12);
  });

  it("count a NaN as a diverged run", () => {
    expect(compare([ref], [file(lines(3.1, "nan", 3.2))]).verdict).toBe("diverged");
  });

  it("must be picked when their labels name several arms", () => {
    const both = table("optimizer,seed,val_loss", "adam,0,3.0", "adam,1,3.2", "lion,0,3.5", "lion,1,3.7");
    expect(() => compare([both], [candidate])).toThrow(/has 4 runs[\s\S]*"lion seed=1"/);
    expect(compare([`${both}#adam*`], [`${both}#lion*`]).gap).toBeCloseTo(0.5, 12);
  });
});

describe("picking", () => {
  const runs = table(
    "Step,a2 - val/loss,a10 - val/loss,b10 - val/loss,b2 - val/loss,a - val/loss",
    "300,3.0,3.5,3.7,3.1,9",
  );

  it("lists a file's runs rather than guess", () => {
    expect(() => compare([runs], [runs])).toThrow(/has 5 runs.*#PATTERN[\s\S]*"a10"/);
    expect(() => compare([`${runs}#c*`], [runs])).toThrow(/no run is named like "c\*"[\s\S]*"b2"/);
  });

  it("takes an exact name, or a pattern's runs in the order of their names", () => {
    expect(compare([`${runs}#a`], [`${runs}#B2`]).gap).toBeCloseTo(-5.9, 12);
    const { comparison, results } = compareLogs({
      ref: [`${runs}#a?*`],
      candidate: [`${runs}#b*`],
      paired: true,
    });
    expect(comparison.pairs.map((pair) => `${pair.reference} ${pair.candidate}`)).toEqual([
      "a2 b2",
      "a10 b10",
    ]);
    expect(compareStudy(results)[0]?.ci90).toEqual(comparison.ci90);
  });

  it("leaves # in a file's name alone, and tells apart files of one name", () => {
    const dir = folder({ "a/#1.csv": "step,val_loss\n5,3\n", "b/#1.csv": "step,val_loss\n5,4\n" });
    const { runs } = compare([join(dir, "a/#1.csv")], [join(dir, "b/#1.csv")]);
    expect([runs.reference[0]?.label, runs.candidate[0]?.label]).toEqual(["a/#1.csv", "b/#1.csv"]);
  });

  it("refuses a run given twice on a side, or on both", () => {
    const one = ending(3);
    expect(() => compare([one, one], [ending(4)])).toThrow(/given twice/);
    expect(() => compare([one], [one])).toThrow("on both sides");
  });

  const metrics = (shift: number) =>
    table("step,loss,val_wiki_loss,val_code_loss,bpb", `900,${[1, 2, 3, 4].map((k) => k * shift)}`);

  it("lists the metrics when the choice is unclear", () => {
    const listed = /--metric:\n {2}"val_wiki_loss"\n {2}"val_code_loss"$/;
    expect(() => compare([metrics(1)], [metrics(2)])).toThrow(listed);
    expect(() => compare([metrics(1)], [metrics(2)], { metric: "val*" })).toThrow(listed);
    expect(() => compare([metrics(1)], [metrics(2)], { metric: "nope" })).toThrow(/no series like "nope"/);
    expect(() => compare([table("step,g_loss,d_loss", "1,2,3")], [ending(3)])).toThrow(
      /several training losses/,
    );
  });

  it.each([
    ["train_loss", 1],
    ["loss", 1],
    ["*wiki*", 2],
    ["code", 3],
    ["bpb", 4],
  ])("finds the metric %s", (metric, gap) => {
    expect(compare([metrics(1)], [metrics(2)], { metric }).gap).toBe(gap);
  });

  it("compares formats with each other, but never validation with training loss", () => {
    const llmC = table("s:499 trl:4.5", "s:500 tel:3.25");
    expect(compare([ending(3)], [llmC])).toMatchObject({ metric: "val_loss", step: 500, gap: 0.25 });
    expect(() => compare([ending(3)], [table("step,val_loss", "500,3")], { metric: "loss" })).toThrow(
      /validation series in .* training series in/,
    );
    expect(() => compare([ending(3)], [table("epoch,val_loss", "500,3")])).toThrow(/count different things/);
  });
});

describe("curves", () => {
  it("does not take NaN between evaluations for a divergence", () => {
    const log = (last: string) => table("step,loss,val_loss", "1,5,nan", "2,4,4.5", "3,3,nan", `4,2,${last}`);
    expect(compare([log("3.5")], [log("3.75")])).toMatchObject({ verdict: "inconclusive", gap: 0.25 });
    expect(compare([log("3.5")], [log("nan")]).verdict).toBe("diverged");
  });

  it("does not average a training loss over all epochs", () => {
    const log = (first: number, last: number) => table("epoch,loss", `1,${first}`, `2,${last}`);
    expect(compare([log(9, 2)], [log(5, 2.5)])).toMatchObject({ metric: "train_loss", step: 2, gap: 0.5 });
  });

  it("does not call runs equivalent on their loss before the first update", () => {
    const log = (start: number, last: number) => table("step,loss", `0,${start}`, `500,${last}`);
    const crashed = table("step,loss", "0,9.1");
    const found = compare([log(9, 2), log(9.1, 2)], [crashed, table("step,loss", "0,9")], { paired: true });
    expect(found).toMatchObject({ verdict: "inconclusive", step: null });
  });

  it("draws the gap that it judged, in logs that count epochs", () => {
    const log = (first: number, last: number) => table("epoch,loss", `1,${first}`, `2,${last}`);
    const { comparison, results } = compareLogs({ ref: [log(9, 2)], candidate: [log(5, 2.5)] });
    expect(gapOverSteps(comparison, results.runs)).toMatchObject([
      { step: 1, gap: -4 },
      { step: 2, gap: 0.5 },
    ]);
    expect(compareStudy(results)[0]?.gap).toBe(0.5);
  });

  it("takes from a study's folder only the finished runs of its plan", () => {
    const dir = scratchFolder();
    const arms = [{ name: "ref" }, { name: "flash", failed: 1 }];
    writeSyntheticStudy(dir, { arms, steps: 150, seed: 2 });
    const results = writeSyntheticStudy(dir, { arms, steps: 300 });
    write(
      join(dir, "runs", `${results.failures[0]?.task.name}.csv`),
      lines("step,elapsed_s,loss,lr", "0,0,9,0"),
    );
    const found = compare([`${dir}#arm0_*`], [`${dir}#arm1_*`]);
    expect(found).toMatchObject({ step: 300, ci90: compareStudy(results)[0]?.ci90 });
    expect(warnings(found)).toContain("1 planned run has no result");
  });

  it("reads a tuned study's folder, and judges only its seeds", () => {
    const dir = scratchFolder();
    const { runs } = writeSyntheticStudy(dir, { arms: [{ name: "ref" }, { name: "flash" }], steps: 150 });
    const record = runs[0]?.record as RunRecord;
    const task = { ...record.task, role: "tune", recipe: { ...record.task.recipe, lr: 1 } };
    write(join(dir, "runs", `${task.name}.json`), JSON.stringify({ ...record, task }));
    const found = compare([`${dir}#arm0_*`], [`${dir}#arm1_*`]);
    expect(found.n.reference).toBe(4);
    expect(warnings(found)).not.toContain("lr (");
  });

  it("pairs run files by their recorded seeds, whatever their order", () => {
    const loss = (seed: number, gap: number) => (step: number) =>
      3 + seed + gap * (1 + seed / 100) + 1 / (step + 1);
    const dir = folder(
      Object.assign(
        {},
        ...[0, 1, 2].flatMap((s) => [
          runFiles("ref", s, 9, loss(s, 0)),
          runFiles("lion", s, 9, loss(s, 0.1)),
        ]),
      ),
    );
    const files = (arm: string, seeds: number[]) => seeds.map((seed) => join(dir, `${arm}_s${seed}.csv`));
    for (const paired of [undefined, true]) {
      expect(compare(files("ref", [0, 1, 2]), files("lion", [2, 0, 1]), { paired })).toMatchObject({
        candidate: "lion",
        reference: "ref",
        verdict: "worse",
        paired: true,
        metric: "val_loss",
        step: 9,
        gap: expect.closeTo(0.101, 9),
      });
    }
  });
});

describe.skipIf(lacksShared())("real logs", () => {
  const origin = (...names: string[]) =>
    names.map((name) => sharedPath("origin/sample-output", `${name}.csv`));
  const codes = ({ warnings }: Comparison) => warnings.map(({ code }) => code);

  it("do not make flash look better for running longer", () => {
    const found = compare(origin("ref_s0", "ref_s1"), origin("flash_s0"));
    expect(found).toMatchObject({ answer: "undecided", metric: "val_loss", provisional: true });
    expect(found.headline).toMatch(/share no evaluation.*training loss at step 1,[\d]+ it is -0.02/);
    expect(codes(found)).toContain("unequal-lengths");
    expect(codes(found)).not.toContain("no-effect");
  });

  it("show that the original linear arm is flash", () => {
    expect(codes(compare(origin("flash_s0"), origin("linear_s0")))).toContain("no-effect");
  });

  it("give modded-nanogpt's final losses", () => {
    const side = (name: string) =>
      [1, 2, 3].map((run) => sharedPath("data/curves/modded-nanogpt", `${name}_run${run}.txt`));
    const found = compare(side("baseline"), side("this_pr"));
    expect([found.step, found.runs.reference.map(({ loss }) => loss)]).toEqual([
      1390,
      [3.2821, 3.2802, 3.2758],
    ]);
    expect(found.gap).toBeCloseTo(-0.0034 / 3, 9);
  });
});

describe("any series", () => {
  const side = (header: string, ...ends: number[]) =>
    ends.map((end) => table(`step,${header}`, `100,${end / 2}`, `200,${end}`));

  it("takes its direction from its name, or from the user", () => {
    const { comparison, results } = compareLogs({
      ref: side("val_acc", 0.9, 0.91),
      candidate: side("val_acc", 0.7, 0.71),
      names: ["old", "new"],
    });
    expect(comparison).toMatchObject({
      verdict: "worse",
      metric: "val_acc",
      unit: null,
      reference: "old",
      candidate: "new",
    });
    expect([results.plan.metrics[0].better, compareStudy(results)[0]?.verdict]).toEqual(["higher", "worse"]);
    const scores = [side("score", 9, 9.1), side("score", 7, 7.1)] as const;
    expect(compare(...scores, { metric: "score", better: "higher" })).toMatchObject({
      verdict: "worse",
      assumed: false,
    });
    expect(() => compare(...scores, { metric: "score" })).toThrow("--better higher or");
  });

  it("mentions a series that might be meant, and lets each side name its own", () => {
    const [ref, candidate] = [[ending(3)], [table("step,val_loss,val_ema_loss", "500,3.5,3.25")]];
    expect(warnings(compare(ref, candidate))).toContain('"val_ema_loss"');
    expect(compare(ref, candidate, { candidateMetric: "val_ema_loss" }).gap).toBe(0.25);
  });

  it("never compares different units", () => {
    const inBits = () => table("epoch 001 | valid on 'valid' subset | loss 4.5 | num_updates 500");
    const bits = inBits();
    expect(compare([bits], [inBits()])).toMatchObject({ metric: "val_loss", unit: "bits" });
    expect(() => compare([ending(3)], [bits])).toThrow(/different things[\s\S]*nats[\s\S]*bits/);
    expect(() => compare([ending(3)], side("val_bpb", 0.9))).toThrow(/bits per byte/);
    expect(compare(side("val_acc", 91), side("val_acc", 0.9))).toMatchObject({
      gap: null,
      headline: expect.stringContaining("in percent"),
    });
  });

  it("is compared at a step, or by the steps to a target", () => {
    const sides = [side("val_acc", 0.8, 0.8), side("val_acc", 1, 1)] as const;
    expect(compare(...sides, { step: 100 })).toMatchObject({ step: 100, gap: expect.closeTo(0.1, 9) });
    expect(compare(...sides, { target: 0.6 })).toMatchObject({ unit: "steps", gap: expect.closeTo(-30, 6) });
  });

  it("needs two different names", () => {
    expect(() => compare([ending(3)], [ending(4)], { names: ["a"] })).toThrow(/two different names/);
  });
});

describe("recorded seeds", () => {
  const seeded = (shift: number, ...seeds: number[]) =>
    seeds.map((seed, at) => table(`seed = ${seed}`, `step 500 val_loss ${3 + seed + shift + at / 1000}`));

  it("pair runs whatever their order, and never silently when they differ", () => {
    expect(compare(seeded(0.5, 0, 1, 2), seeded(0.6, 2, 0, 1))).toMatchObject({
      paired: true,
      verdict: "worse",
    });
    const apart = compare(seeded(0.5, 0, 1), seeded(0.6, 2, 3), { paired: true });
    expect([apart.paired, warnings(apart)]).toEqual([false, expect.stringContaining("different seeds")]);
  });

  it("drop no run where all record the same", () => {
    const found = compare(seeded(0.5, 1, 1, 1), seeded(0.6, 1, 1, 1));
    expect([found.n, warnings(found)]).toEqual([
      { reference: 3, candidate: 3 },
      expect.stringContaining("same seed"),
    ]);
  });

  it.each(Object.entries(WRITERS))("pair the runs of two %s folders", (_, writeStore) => {
    const store = (shift: number, seeds: number[]) => {
      const dir = scratchFolder();
      const rows = (seed: number) =>
        [1, 2].map((step): [string, number, number] => ["val/acc", step, step / 8 + seed / 16 + shift]);
      writeStore(
        dir,
        seeds.map((seed, at) => ({ name: `run${at}`, seed, rows: rows(seed) })),
      );
      return [dir];
    };
    const found = compare(store(0.25, [0, 1, 2]), store(0, [2, 0, 1]));
    expect([found.metric, found.pairs.map(({ gap }) => gap)]).toEqual(["val/acc", [-0.25, -0.25, -0.25]]);
  });
});

describe("a log that ends in blanks", () => {
  /** Rows up to step 1,050, evaluated every 200 steps and at the end. From `dies` on, `blank` stands for the losses. */
  const rows = (seed: number, blank: string, dies: number, hasTraining: boolean) =>
    Array.from({ length: 21 }, (_, at) => {
      const step = 50 * (at + 1);
      const loss = step < dies ? 3 + 50 / step + seed / 1e4 : blank;
      return [step, step % 200 === 0 || step === 1050 ? loss : blank, ...(hasTraining ? [loss] : [])];
    });
  const csv = (blank: string) => (seed: number, dies: number) =>
    table("step,val_loss,loss", ...rows(seed, blank, dies, true).map(String));
  const LOGS = {
    "empty cells": csv(""),
    NA: csv("NA"),
    "NaN between evaluations": (seed: number, dies: number) =>
      table("step,val_loss", ...rows(seed, "nan", dies, false).map(String)),
    null: (seed: number, dies: number) =>
      table(...rows(seed, "null", dies, false).map(([step, val]) => `{"step": ${step}, "val_loss": ${val}}`)),
    "a long table": (seed: number, dies: number) =>
      table("step,tag,value", ...rows(seed, "", dies, false).map(([step, val]) => `${step},val_loss,${val}`)),
  };

  it.each(Object.entries(LOGS))("earns no yes: %s", (_, log) => {
    const side = (dies: number, seeds: number[]) => seeds.map((seed) => log(seed, dies));
    const judge = (dies: number, refDies = Infinity) =>
      compare(side(refDies, [0, 2, 4]), side(dies, [1, 3, 5]), { margin: 0.1 });
    expect(judge(Infinity).answer).toBe("yes");
    for (const found of [judge(900), judge(1050), judge(900, 900)]) {
      expect(found.answer).toBe("undecided");
      expect(warnings(found)).toMatch(/did not finish.*ends in null or blanks after step (800|1000)/);
    }
  });

  it.each(["", "NA"])("earns no yes beside other runs, where its other columns go on: %j", (blank) => {
    const judge = (dies: number, ends: number) => {
      const runs = [0, 2, 4, 1, 3, 5].map((seed) => ({
        name: `${seed % 2 ? "b" : "a"}_s${seed}`,
        cells: rows(seed, blank, seed % 2 ? dies : Infinity, false).map(([step, val]) => [
          val,
          seed % 2 && Number(step) > ends ? blank : 5000,
        ]),
      }));
      const log = table(
        `step,${runs.map(({ name }) => `${name} - val_loss,${name} - tokens/s`)}`,
        ...Array.from({ length: 21 }, (_, at) => `${50 * (at + 1)},${runs.map(({ cells }) => cells[at])}`),
      );
      return compare([`${log}#a`], [`${log}#b`], { margin: 0.1 });
    };
    expect(judge(Infinity, Infinity).answer).toBe("yes");
    expect(judge(900, Infinity).answer).toBe("undecided");
    expect(warnings(judge(900, Infinity))).toContain("b_s1 - val_loss ends in null or blanks after step 800");
    expect(warnings(judge(900, 850))).not.toContain("blanks");
  });

  it.each([
    [[1, 2, 4, 8, 16, 32, 64], 127],
    [[1, 2, 5, 10, 20], 49],
    [[1, 2, 5, 10, 20, 50, 100, 200], 240],
    [[0, 1, 10, 100], 400],
  ])("is sound if log-spaced evaluations at %j are all there by step %i", (steps, end) => {
    const log = (evaluated: number[]) => (seed: number) =>
      table(
        "step,loss,val_loss",
        ...Array.from({ length: end + 1 }, (_, step) => {
          const loss = 3 + 1 / (step + 1) + seed / 1e4;
          return `${step},${loss},${evaluated.includes(step) ? loss : ""}`;
        }),
      );
    const judge = (own: number[]) =>
      compare([0, 2, 4].map(log(steps)), [1, 3, 5].map(log(own)), { margin: 1 });
    expect(judge(steps).answer).toBe("yes");
    expect(judge(steps.slice(0, -1)).answer).toBe("undecided");
    expect(warnings(judge(steps.slice(0, -1)))).toContain(`blanks after step ${steps.at(-2)}`);
  });

  it("is sound where no value was due, the file is cut, or a closing evaluation has no training loss", () => {
    const early = () => table("step,loss,val_loss", "0,9,9", "200,4,4", "399,3,");
    const closed = () => table("step,loss,val_loss", "1,9,", "2,4,", "3,,3");
    const cut = () => file("step,val_loss\n1,4.125\n2,3.625\n3,3.375\n4,3.");
    for (const log of [early, closed, cut])
      expect(warnings(compare([log()], [log()]))).not.toContain("blanks");
  });
});

it.each([
  [1, 1],
  [1, 3],
  [3, 1],
])("asks which of fastai's stages to judge, where they have %i and %i epochs", (first, second) => {
  const stage = (epochs: number, loss: number) => [
    "epoch     train_loss  valid_loss  accuracy  time",
    ...Array.from({ length: epochs }, (_, at) => `${at}         0.75        ${loss}      0.875     00:12`),
  ];
  const [ref, candidate] = [0.25, 0.5].map((loss) => table(...stage(first, 2.5), ...stage(second, loss)));
  expect(() => compare([`${ref}`], [`${candidate}`])).toThrow(
    /stages of one run.*"log#stage 2" picks the last/,
  );
  expect(compare([`${ref}#stage 2`], [`${candidate}#stage 2`], { at: "end" }).gap).toBe(0.25);
});

describe("fastai's stages", () => {
  it.each([
    ["epoch,train_loss,valid_loss", "EPOCH,0.75,LOSS"],
    ["valid_loss,epoch,notes", "LOSS,EPOCH,ok"],
    [",Epoch,Train Loss,Valid Loss (nats)", "EPOCH,EPOCH,0.75,LOSS"],
    ["epoch,trn_loss,val_loss", "EPOCH,0.75,LOSS"],
    ["epoch,loss,val_loss,duration", "EPOCH,0.75,LOSS,00:1STAGE"],
  ])("stay apart under the header %s", (header, row) => {
    for (const lengths of [
      [1, 1],
      [1, 3],
      [2, 3],
    ]) {
      const rows = lengths.flatMap((length, stage) =>
        Array.from({ length }, (_, at) =>
          row
            .replaceAll("EPOCH", `${at}`)
            .replace("LOSS", `${2.5 - stage}`)
            .replace("STAGE", `${stage}`),
        ),
      );
      const log = table(header, ...rows);
      const found = readLog(log).runs.map(({ name, series }) => [name, series.at(-1)?.steps.length]);
      expect(found).toEqual(lengths.map((length, stage) => [`stage ${stage + 1}`, length]));
      expect(() => compare([log], [table(header, ...rows)])).toThrow(/stages of one run/);
    }
  });

  it("stay apart in a Markdown fence, and with a blank cell", () => {
    const log = table("```", "epoch,train_loss,valid_loss", "0,3.5,", "0,2.5,2.75", "1,2,2.25", "```");
    expect(readLog(log).runs.map(({ name }) => name)).toEqual(["stage 1", "stage 2"]);
  });

  it("are not seen in seeds, a sweep or an epoch's batches", () => {
    const names = (first: string, ...rows: string[]) =>
      readLog(table(`${first},epoch,valid_loss`, ...rows)).runs.map(({ name }) => name);
    const rows = ["1,0,3.5", "1,1,2.5", "2,0,3.25", "2,1,2.25"];
    expect(names("seed", ...rows)).toEqual(["seed=1", "seed=2"]);
    expect(names("lr", ...rows)).toEqual(["lr=1", "lr=2"]);
    expect(names("lr", "1,0,3.5", "1,0,3.25", "1,1,2.5", "1,1,2.25")).toEqual([null]);
    expect(readLog(table("epoch,split,loss", "0,train,3.5", "0,valid,3.75")).runs).toHaveLength(1);
    expect(names("seed", ...rows, "2,0,1.5")).toEqual(["seed=1 stage 1", "seed=2 stage 1", "seed=2 stage 2"]);
  });
});
