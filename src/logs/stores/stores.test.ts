import { chmodSync, readFileSync, rmSync, statSync, symlinkSync, truncateSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { scratchFolder, write } from "../../testing/scratch";
import { readLog } from "../read";
import { points } from "../testing/files";
import { isStore, readStore } from ".";
import { seedOf } from "./reading";
import {
  curvesOf,
  eventBytes,
  filesIn,
  fixture,
  type Row,
  TRACKIO_SCHEMA,
  wandb,
  wandbBytes,
  writeDatabase,
} from "./testing/writers";

const STEPS = [10, 20, 30];
/** What make_fixtures.py logs. */
const losses = (seed: number) => [STEPS, STEPS.map((step) => 4 + seed / 4 - step / 16)];
const curve = (steps: number[], values: number[]) => [steps, values];
const curvesAt = (...path: string[]) => curvesOf(readStore(join(...path)));
/** The series as they are read, where `curvesAt` gives them as they were written. */
const pointsAt = (path: string) => points(readLog(path, { metric: "*" }));
const logNotesAt = (path: string) => readLog(path).notes.join("\n");
const seedsAt = (...path: string[]) => readStore(join(...path)).runs.map(({ name, seed }) => [name, seed]);
const notesAt = (...path: string[]) => readStore(join(...path)).notes.join("\n");

function folderOf(files: Record<string, string | Uint8Array>): string {
  const dir = join(scratchFolder(), "logs");
  for (const [name, content] of Object.entries(files)) write(join(dir, name), content);
  return dir;
}

const lossRows = (steps: number[], value = 1): Row[] => steps.map((step) => ["loss", step, value]);

describe("TensorBoard", () => {
  const pytorch = fixture("pytorch");

  test("PyTorch's add_scalars and add_hparams folders belong to their run", () => {
    const store = readStore(join(pytorch, "runs"));
    expect(store.runs.map(({ name, seed }) => [name, seed])).toEqual([
      ["adamw_0", 0],
      ["adamw_1", 1],
    ]);
    expect(store.runs[0]?.settings.get("optimizer")).toBe("adamw");
    expect(curvesOf(store).adamw_1).toEqual({
      "val/loss": losses(1),
      double: curve(STEPS, [1, 2, 3]),
      "top1/acc/train": curve(
        STEPS,
        STEPS.map((step) => step / 32),
      ),
      "top1/acc/val": curve(
        STEPS,
        STEPS.map((step) => step / 64),
      ),
      "hparam/best": curve([0], [0]),
    });
    expect(store.notes).toEqual([
      'Left out, as they are not single numbers: "weights" and "remark/text_summary".',
    ]);
  });

  test("so do tensorboardX's", () => {
    const dir = fixture("tensorboardx");
    expect(seedsAt(dir)).toEqual([["run", 7]]);
    expect(curvesAt(dir).run).toMatchObject({ "data/loss/train": losses(0), "data/loss/val": losses(1) });
  });

  test("Keras's train and validation folders are one run, and tensors of each type are read", () => {
    const dir = fixture("keras");
    const { fit, tensors = {} } = curvesAt(dir);
    expect(seedsAt(dir, "fit")).toEqual([["fit", 3]]);
    expect(fit?.["train/epoch_loss"]).toEqual(curve([0, 1, 2], [4, 4, 4]));
    expect(fit?.["validation/epoch_loss"]).toEqual(curve([0, 1, 2], [9, 9, 9]));
    expect(Object.values(tensors)).toEqual(Array(6).fill(curve([0, 1, 2], [-3, 0, 5])));
    rmSync(filesIn(dir, "fit/events*")[0] as string);
    expect(curvesAt(dir).fit).toEqual(fit);
  });

  test("transformers' losses are those of its trainer_state.json, and its arguments give the seed", () => {
    const dir = fixture("transformers");
    const history: Record<string, number>[] = JSON.parse(
      readFileSync(join(dir, "run/trainer_state.json"), "utf8"),
    ).log_history;
    const logged = history.flatMap(({ eval_loss }) => (eval_loss ? Math.fround(eval_loss) : []));
    expect(curvesAt(dir).run?.["eval/loss"]).toEqual(curve([2, 4], logged));
    expect(seedsAt(dir)).toEqual([["run", 5]]);
  });

  test("purge_step voids what was written from that step on", () => {
    expect(curvesAt(pytorch, "purged").purged?.loss).toEqual(
      curve([0, 10, 20, 30, 40], [4, 3.375, 3, 2.375, Number.NaN]),
    );
    expect(notesAt(pytorch, "purged")).toContain("purge_step");
  });

  test("one file is read alone, with a word on those beside it", () => {
    const [first] = filesIn(pytorch, "purged/*") as [string];
    expect(curvesAt(first).purged?.loss?.[0]).toEqual([0, 10, 20, 30]);
    expect(notesAt(first)).toContain("Name the folder");
  });

  test("files that were written at once are ranks", () => {
    const dir = folderOf({
      "a.tfevents": eventBytes(lossRows([1, 2], 3)),
      "b.tfevents": eventBytes(lossRows([1, 2], 5)),
    });
    expect([pointsAt(dir), logNotesAt(dir)]).toEqual([
      { loss: "1:4 2:4" },
      expect.stringContaining("2 ranks"),
    ]);
  });

  test("files of one folder with different seeds are different runs", () => {
    const file = (seed: number) =>
      eventBytes(lossRows([1, 2]), {
        time: 10 * seed,
        texts: { "hyperparameters/text_summary": `|param|value|\n|-|-|\n|seed|${seed}|` },
      });
    expect(seedsAt(folderOf({ "a.tfevents": file(1), "b.tfevents": file(2) }))).toEqual([
      ["logs (seed 1)", 1],
      ["logs (seed 2)", 2],
    ]);
  });

  test("add_hparams' final value does not become the first point of a curve", () => {
    const summary = readFileSync(filesIn(pytorch, "runs/adamw_0/1*/*")[0] as string);
    const dir = folderOf({ "a.tfevents": eventBytes([["hparam/best", 5, 1]]), "1.5/b.tfevents": summary });
    expect(curvesAt(dir)).toEqual({ logs: { "hparam/best": curve([5], [1]) } });
    expect(notesAt(dir)).toContain("add_hparams");
  });

  test("a sweep that one writer recorded has a run for each call of add_hparams", () => {
    const [a, b] = filesIn(pytorch, "runs/*/1*/*").map((file) => readFileSync(file)) as [Buffer, Buffer];
    const dir = folderOf({ "a.tfevents": eventBytes([]), "a/a.tfevents": a, "b/b.tfevents": b });
    expect(seedsAt(dir)).toEqual([
      ["a", 0],
      ["b", 1],
    ]);
  });

  test("values that were given no step are numbered, and Lightning's placeholder is no value", () => {
    const dir = folderOf({
      "a.tfevents": eventBytes([
        ["hp_metric", 0, -1],
        ["loss", 0, 3],
        ["loss", 0, 2],
      ]),
    });
    expect([pointsAt(dir), logNotesAt(dir)]).toEqual([
      { loss: "0:3 1:2" },
      expect.stringContaining("without steps"),
    ]);
  });

  test("a cut file is noted, and a damaged one is refused with the place", () => {
    const bytes = eventBytes(lossRows([1, 2, 3]));
    expect(notesAt(folderOf({ "a.tfevents": bytes.subarray(0, -1) }))).toMatch(/cut short.*: "a.tfevents"/);
    const dir = folderOf({ "a.tfevents": bytes.fill(0, 60, 64) });
    expect(() => readStore(dir)).toThrow(
      /a\.tfevents: the record at byte 40 is damaged \(its checksum is wrong\)/,
    );
  });
});

describe("W&B", () => {
  const dir = fixture("wandb");
  const runOf = (...parts: Uint8Array[][]) =>
    folderOf(Object.fromEntries(parts.map((records, at) => [`${9 - at}/run-a.wandb`, wandbBytes(records)])));

  test("offline runs are read at their step metric, with names, seeds and nested settings", () => {
    expect(seedsAt(dir)).toEqual([
      ["adamw-0", 0],
      ["adamw-1", 1],
      ["nested", null],
      ["resumed", null],
    ]);
    expect(pointsAt(dir)).toMatchObject({
      "adamw-0 - train/loss": "10:3.375 20:2.75 30:2.125",
      "adamw-0 - eval/loss": "10:3.625 20:3 30:2.375",
    });
    expect(Object.fromEntries(readStore(dir).runs[1]?.settings ?? [])).toEqual({
      "optimizer.name": "adamw",
      "optimizer.lr": 0.5,
      seed: 1,
    });
  });

  test("records over several blocks, nested keys and non-finite values are read", () => {
    expect(curvesAt(dir).nested).toEqual({
      "val.loss": losses(0),
      odd: curve(STEPS, [Number.NaN, Number.POSITIVE_INFINITY, 0]),
    });
    const old = runOf([
      wandb.run("a"),
      wandb.row(4, { val: '{"loss": NaN, "note": "NaN!"}', image: '{"_type": "image", "width": 3}' }),
    ]);
    expect(curvesAt(old).a).toEqual({ "val.loss": curve([4], [Number.NaN]) });
    expect(notesAt(old)).toContain('"val.note" and "image"');
  });

  test("a resumed run is one run, in which later values stand", () => {
    expect(pointsAt(dir)["resumed - loss"]).toBe("10:3.375 20:2.75 30:2.375 40:1.75");
  });

  test("a rewind drops the rows after it, but a start from the first step drops nothing", () => {
    const first = [wandb.run("a"), ...[0, 2, 4].map((step) => wandb.row(step, { loss: 3 }))];
    const rewound = runOf(first, [wandb.run("a", { started: 2, rewindTo: 2 }), wandb.row(6, { loss: 1 })]);
    expect(curvesAt(rewound).a?.loss).toEqual(curve([0, 2, 6], [3, 3, 1]));
    const again = runOf(first, [wandb.run("a", { started: 2 }), wandb.row(0, { loss: 1 }), wandb.exit(1)]);
    expect(curvesAt(again).a?.loss?.[0]).toEqual([0, 2, 4, 0]);
    expect(notesAt(again)).toMatch(/started again.*\nEnded in failure/);
    const reseeded = runOf(first, [wandb.run("a", { started: 2, seed: 1 }), wandb.row(6, { loss: 1 })]);
    expect(readStore(reseeded).runs.map(({ seed }) => seed)).toEqual([0, 1]);
  });

  test("a logged step stands in only for a count of rows, and only if it rises", () => {
    const stepsOf = (own: number[], logged: number[]) => [
      ...(readLog(
        runOf([
          wandb.run("a"),
          ...own.map((step, at) => wandb.row(step, { loss: 1, iter: logged[at] as number })),
        ]),
      ).series[0]?.steps ?? []),
    ];
    expect(stepsOf([0, 1, 2], [0, 250, 500])).toEqual([0, 250, 500]);
    expect(stepsOf([0, 64, 128], [0, 250, 500])).toEqual([0, 64, 128]);
    expect(stepsOf([0, 1, 2], [0, 250, 0])).toEqual([0, 1, 2]);
  });

  test("a value that lacks its declared step is named, not misplaced", () => {
    const rows = [wandb.row(0, { "val/loss": 5 }), wandb.row(1, { "val/loss": 4, epoch: 7, loss: 3 })];
    const run = runOf([wandb.run("a"), wandb.stepMetric("val/*", "epoch"), ...rows]);
    expect(pointsAt(run)).toMatchObject({ "val/loss": "7:4", loss: "1:3" });
    expect(logNotesAt(run)).toContain("val/loss: left out 1 value without a step");
  });
});

describe("MLflow", () => {
  const dir = fixture("mlflow");
  const odd = curve(STEPS, [Number.NaN, Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY]);
  const runFolder = (seed: number) =>
    dirname(
      dirname(
        filesIn(dir, "mlruns/*/*/params/seed").find(
          (file) => readFileSync(file, "utf8") === `${seed}`,
        ) as string,
      ),
    );

  test.each(["mlruns", "mlflow.db"])("%s is read without its deleted runs and experiments", (store) => {
    expect(curvesAt(dir, store)).toEqual({
      "adamw: 0": { "val/loss": losses(0), odd },
      "adamw: 1": { "val/loss": losses(1), odd },
    });
    const { seed, settings } = readStore(join(dir, store)).runs[1] ?? {};
    expect([seed, settings?.get("optimizer/name")]).toEqual([1, "adamw"]);
    expect(notesAt(dir, store)).toMatch(/deleted in MLflow: "adamw: 2"/);
  });

  test("a run, even a deleted one, and one of its metrics can be named", () => {
    expect(seedsAt(runFolder(2))).toEqual([["adamw: 2", 2]]);
    expect(curvesAt(runFolder(1), "metrics/val/loss")).toEqual({ "adamw: 1": { "val/loss": losses(1) } });
    expect(seedsAt(runFolder(1), "metrics")).toEqual([["adamw: 1", 1]]);
  });

  test("runs of several experiments are named after them, and models and artifacts are no runs", () => {
    const run = (experiment: string, id: string) => ({
      [`${experiment}/meta.yaml`]: `name: ${experiment}`,
      [`${experiment}/${id}/meta.yaml`]: `run_id: ${id}\nrun_name: same`,
      [`${experiment}/${id}/metrics/loss`]: "1900000000000 2.5 7 my data abc123\n",
      [`${experiment}/${id}/artifacts/a.tfevents`]: eventBytes(lossRows([1])),
      [`${experiment}/models/m/meta.yaml`]: `source_run_id: ${id}`,
      [`${experiment}/models/m/metrics/loss`]: `1900000000000 2.5 7 ${id}\n`,
    });
    const loss = curve([7], [2.5]);
    expect(curvesAt(folderOf({ ...run("a", "x"), ...run("a", "y"), ...run("b", "z") }))).toEqual({
      "a/same (x)": { loss },
      "a/same (y)": { loss },
      "b/same": { loss },
    });
  });

  test("a last line without its end is kept only if its step follows on, and a wrong line is refused", () => {
    const read = (end: string) =>
      curvesAt(folderOf({ loss: `1900000000000 3 10\r\n1900000000000 2 20\r\n${end}` }), "loss");
    expect(read("1900000000000 1 30").logs?.loss?.[0]).toEqual(STEPS);
    for (const end of ["1900000000000 1 3", "1900000000000 1.", "19"])
      expect(read(end).logs?.loss?.[0]).toEqual([10, 20]);
    expect(() => read("oops\n")).toThrow(/loss: line 3 is "oops"/);
  });
});

describe("Trackio", () => {
  test("rows that are still in the write-ahead log are read", () => {
    const dir = fixture("trackio");
    const odd = curve(STEPS, [Number.NaN, Number.POSITIVE_INFINITY, 0]);
    expect(curvesAt(dir)).toEqual({
      "adamw-0": { "val/loss": losses(0), odd },
      "adamw-1": { "val/loss": losses(1), odd },
    });
    expect(Object.fromEntries(readStore(dir).runs[1]?.settings ?? [])).toEqual({
      seed: 1,
      "optimizer.name": "adamw",
    });
    rmSync(join(dir, "project.db-wal"));
    expect(seedsAt(dir, "project.db")).toEqual([["adamw-0", 0]]);
  });

  test("fragments are read in order of time, with a logged step", () => {
    const call = (step: number, more = {}) =>
      `${JSON.stringify({ v: 1, kind: "metric", project: "p", run: "a", run_id: "x", metrics: { loss: 3 - step, __step: 50 * (step + 1) }, step, timestamp: `2030-01-01T00:00:0${step}+00:00`, config: null, ...more })}\n`;
    const dir = folderOf({
      "inbox/f/00000000.jsonl": call(0, { config: { seed: 4 } }) + call(0, { kind: "system_metric" }),
      "inbox/a/00000000.jsonl": call(1),
    });
    expect([pointsAt(dir).loss, seedsAt(dir)]).toEqual(["50:3 100:2", [["a", 4]]]);
  });

  test("transformers' global step is the step", () => {
    const rows = [50, 100].map(
      (step, at) => `(NULL, 'a', ${at}, '{"eval/loss": 2, "train/global_step": ${step}}')`,
    );
    const file = writeDatabase(
      join(scratchFolder(), "a.db"),
      `${TRACKIO_SCHEMA} INSERT INTO metrics VALUES ${rows};`,
    );
    expect(pointsAt(file)["eval/loss"]).toBe("50:2 100:2");
  });
});

describe("any store", () => {
  test.each(["pytorch", "wandb", "mlflow", "trackio"])(
    "%s's read-only folder is read and left as it was",
    (writer) => {
      const dir = fixture(writer);
      const paths = [dir, ...filesIn(dir)];
      const state = () =>
        [dir, ...filesIn(dir)].map((path) => [path, statSync(path).mtimeMs, statSync(path).size]);
      for (const path of paths) chmodSync(path, 0o555);
      try {
        const before = state();
        expect(isStore(dir)).toBe(true);
        expect(readStore(dir).runs.length).toBeGreaterThan(1);
        expect(state()).toEqual(before);
      } finally {
        for (const path of paths) chmodSync(path, 0o755);
      }
    },
  );

  test("links are followed, but neither repeat a run nor loop", () => {
    const dir = folderOf({ "run/a.tfevents": eventBytes(lossRows([1])) });
    symlinkSync("run", join(dir, "latest"));
    symlinkSync(dir, join(dir, "run", "loop"));
    symlinkSync("nowhere", join(dir, "broken.tfevents"));
    symlinkSync(folderOf({ "a.tfevents": eventBytes(lossRows([1])) }), join(dir, "scratch"));
    expect(Object.keys(curvesAt(dir))).toEqual(["run", "scratch"]);
  });

  test("a run that reported to two trackers is read once", () => {
    const dir = folderOf({
      "a.tfevents": eventBytes(lossRows([1])),
      "wandb/run-a.wandb": wandbBytes([wandb.row(1, { loss: 1 })]),
    });
    expect(readStore(dir)).toMatchObject({ format: "tensorboard", runs: [{ name: "logs" }] });
    expect(notesAt(dir)).toMatch(/Only the tensorboard store.*wandb\/run-a.wandb/);
  });

  test("what is no store, has no metrics or is too large is refused", () => {
    const dir = folderOf({ "loss.csv": "10 2.5 20\n", "empty.tfevents": "" });
    const other = writeDatabase(join(dir, "optuna.db"), "CREATE TABLE trials (id);");
    expect([dir, join(dir, "loss.csv"), join(dir, "missing")].filter(isStore)).toEqual([]);
    expect(() => readStore(other)).toThrow(/optuna.db: no TensorBoard, W&B, MLflow or Trackio store/);
    expect(() => readStore(join(dir, "missing"))).toThrow(/missing: no such file/);
    const file = write(join(dir, "renamed"), eventBytes([]));
    expect(isStore(file)).toBe(true);
    expect(() => readStore(file)).toThrow(/no run has logged a number/);
    truncateSync(file, 4 * 2 ** 30 + 1);
    expect(() => readStore(file)).toThrow(/over the limit of 4 GiB/);
  });

  test.each([
    [{ seed: "7", "data.seed": 1, "model.seed": 2 }, 7],
    [{ "trainer.seed": 3, "dataset.seed": 42, data_seed: 1 }, 3],
    [{ random_seed: 0 }, 0],
    [{ "a.seed": 1, "b.seed": 2 }, null],
    [{ seed: -1 }, null],
    [{ seed: "None", linseed: 4 }, null],
  ])("the seed of %j is %j", (settings, seed) => {
    expect(seedOf(new Map(Object.entries(settings)))).toBe(seed);
  });
});
