import { describe, expect, it } from "vitest";
import { readLog } from "../read";
import { file, points, read } from "../testing/files";

const state = (...rows: string[]) => `{\n  "note": "NaN, ]",\n  "log_history": [${rows.join(",")}]\n}`;

describe("trainer_state.json", () => {
  it("reads bare NaN, and leaves out the closing mean", () => {
    const log = read(
      state(
        '{"step": 5, "loss": 2.5}',
        '{"step": 5, "eval_loss": NaN}',
        '{"step": 9, "loss": -Infinity}',
        '{"step": 9, "train_loss": 7, "train_runtime": 1}',
      ),
    );
    expect([log.format, points(log)]).toEqual([
      "hf-trainer-state",
      { loss: "5:2.5 9:-Infinity", eval_loss: "5:NaN" },
    ]);
  });

  it("sees a divergence that the Trainer logged as a loss of 0", () => {
    const dead = (step: number) => `{"step": ${step}, "loss": 0.0, "grad_norm": NaN}`;
    const log = read(state('{"step": 5, "loss": 2.5, "grad_norm": 1}', dead(10), dead(15)));
    expect(log.runs[0]?.divergence).toEqual({ onset: 10, stop: 15 });
  });

  it("names the cause when it is cut, or has only the mean", () => {
    expect(() => read(state('{"step": 5, "loss": 2.5}').slice(0, -5))).toThrow(/cut or damaged/);
    expect(() => read(state('{"step": 9, "train_loss": 7, "train_runtime": 1}'))).toThrow(/logging_steps/);
  });
});

describe("OpenMMLab's evaluations", () => {
  const train = (epoch: number, iter: number) => ({
    mode: "train",
    epoch,
    iter,
    lr: 1,
    data_time: 1,
    loss: 2,
  });
  const val = (epoch: number, iter: number, mode = "val") => ({ mode, epoch, iter, lr: 1, mAP: epoch / 10 });
  const engine = (epoch: number, step: number) => ({ data_time: 1, loss: 2, epoch, iter: step, step });

  it.each([
    [
      "by epoch",
      [train(1, 10), train(1, 20), val(1, 99), train(2, 10), train(2, 20), val(2, 99)],
      "20:0.1 40:0.2",
    ],
    [
      "by iteration",
      [train(1, 10), train(1, 20), val(1, 35), train(2, 30), val(2, 35, "train")],
      "20:0.1 30:0.2",
    ],
    [
      "with their step",
      [train(1, 10), train(1, 20), val(1, 25), train(2, 10), train(2, 20), val(2, 25)],
      "25:0.1 50:0.2",
    ],
    [
      "of mmengine",
      [engine(1, 20), { mAP: 0.1, step: 1 }, engine(2, 40), { mAP: 0.2, step: 2 }],
      "20:0.1 40:0.2",
    ],
  ])("%s stand at the step of training", (_, rows, expected) => {
    const log = readLog(file(rows.map((row) => JSON.stringify(row)).join("\n")), { metric: "mAP" });
    expect(points(log)["val mAP"]).toBe(expected);
    const sortedKeys = [...new Set(rows.flatMap(Object.keys))].sort();
    expect(points(readLog(file(JSON.stringify(rows, sortedKeys)), { metric: "mAP" }))).toEqual(points(log));
  });
});

describe("other JSON", () => {
  it.each([
    [
      [
        '{"_step": 0, "iter": 10, "train": {"loss": 2}}',
        "",
        '{"_step": 1, "iter": 20, "train": {"loss": NaN}}',
      ],
      { "train/loss": "10:2 20:NaN" },
    ],
    [['{"current_steps": 5, "total_steps": 9, "loss": 2, "eval_loss": null}'], { loss: "5:2" }],
    [['[{"step": 1, "loss": 2}, {"step": 2, "loss": "1.5"},]'], { loss: "1:2 2:1.5" }],
    [["```json", '{"step": [1, 2], "loss": [2, 1]}', "```"], { loss: "1:2 2:1" }],
    [["[[1700000000.1, 4, 0.5]]"], { Value: "4:0.5" }],
    [['{"step": 1, "loss": 2}', '{"global_step": 2, "eval_loss": 3}'], { loss: "1:2", eval_loss: "2:3" }],
    [
      ['{"lm loss": {"start_step": 1, "step_interval": 5, "values": {"1": 3, "5": "nan"}}}'],
      { "lm loss": "1:3 5:NaN" },
    ],
    [['{"lm loss": {"start_step": 0, "step_interval": 5, "values": [3, 2]}}'], { "lm loss": "0:3 5:2" }],
    [
      ['{"10": {"loss": 4}, "20": {"loss": 3}, "30": {"loss": 2}, "40": {"loss": 1}}'],
      { loss: "10:4 20:3 30:2 40:1" },
    ],
    [['{"step": {"0": 50, "1": 100}, "loss": {"0": 3, "1": 2}}'], { loss: "50:3 100:2" }],
    [
      ['{"train": [{"loss": 3}, {"loss": 2}], "val": [{"loss": 4}, {"loss": 3}]}'],
      { "train/loss": "1:3 2:2", "val/loss": "1:4 2:3" },
    ],
    [
      ['{"train": [{"step": 1, "loss": 3}, {"step": 2, "loss": 2}], "val": [{"step": 2, "loss": 4}]}'],
      { "train/loss": "1:3 2:2", "val/loss": "2:4" },
    ],
    [['{"loss": [3, 2], "val_loss": [4, 3]}'], { loss: "1:3 2:2", val_loss: "1:4 2:3" }],
    [['{"loss": [[5, 3], [10, 2]], "val_loss": [[10, 4]]}'], { loss: "5:3 10:2", val_loss: "10:4" }],
    [
      ['{"adam": {"step": [5], "loss": [3]}, "lion": [{"step": 5, "loss": 2}]}'],
      { "adam - loss": "5:3", "lion - loss": "5:2" },
    ],
    [["[3.5, 3.25]"], { final_loss: "1:3.5 2:3.25" }],
  ])("%j", (rows, expected) => {
    expect(points(read(...rows))).toEqual(expected);
  });

  it("leaves out a cut last line, and says so", () => {
    const log = readLog(file('{"step": 1, "loss": 2}\n{"step": 2, "loss": 1.'));
    expect([points(log), log.notes]).toEqual([{ loss: "1:2" }, [expect.stringContaining("line 2")]]);
  });

  it("says that a closing null may hide a divergence", () => {
    expect(read('{"step": 1, "loss": 2}', '{"step": 2, "loss": null}').notes.join()).toContain("diverged");
  });

  it("asks whether a few numbered keys are steps or runs", () => {
    const path = file('{"val_loss": {"100": 3, "200": 2}}');
    expect(() => readLog(path)).toThrow(/--x none[\s\S]*"key"/);
    expect(points(readLog(path, { x: "key" }))).toEqual({ val_loss: "100:3 200:2" });
    expect(readLog(path, { x: "none" }).runs).toHaveLength(2);
  });

  it("counts each run's own rows", () => {
    const path = file('{"a": {"loss": [3, 2]}, "b": {"loss": [4, 1]}}');
    expect(points(readLog(path, { x: "row" }))).toEqual({ "a - loss": "1:3 2:2", "b - loss": "1:4 2:1" });
  });

  it("does not match lists of different lengths", () => {
    expect(() => read('{"step": [1, 2], "loss": [2, 1], "val_loss": [3]}')).toThrow(
      /"val_loss" has 1 value for 2 steps/,
    );
  });
});
