import { expect, it } from "vitest";
import { readCommandOutput } from "./command-output";
import { fixture } from "./stores/testing/writers";
import { file, folder, lines } from "./testing/files";

function output(files: Record<string, string>, metric: string, ...printed: string[]) {
  const dir = folder(files);
  const found = readCommandOutput(dir, file(lines(...printed)), metric);
  const points = [...found.val.steps].map((step, at) => `${step}:${found.val.values[at]}`).join(" ");
  return { ...found, points, dir };
}

const state = (step: number) =>
  JSON.stringify({
    log_history: [
      { step, loss: 3 },
      { step, eval_loss: 2.5 },
    ],
  });

it("prefers metrics.jsonl, and gives its training loss and learning rate", () => {
  const metrics = lines('{"step": 1, "loss": 2.5, "lr": 0.1}', '{"step": 2, "loss": 2, "val/acc": 0.5}');
  const { points, train, lr } = output(
    { "a.csv": "step,val/acc\n9,0.9\n", "metrics.jsonl": metrics },
    "val/acc",
    "step 3 val/acc 0.1",
  );
  expect([points, [...train.values], [...lr.values]]).toEqual(["2:0.5", [2.5, 2], [0.1]]);
});

it("takes the latest checkpoint's state, past files that are no logs", () => {
  const files = {
    "checkpoint-90/trainer_state.json": state(90),
    "checkpoint-100/trainer_state.json": state(100),
    "config.json": '{"val_loss": 1.5}',
    "a.txt": "hello",
    "b.json": "{",
  };
  expect(output(files, "val_loss")).toMatchObject({
    points: "100:2.5",
    notes: ['"eval_loss" was read as "val_loss".'],
  });
});

it("reads a store under the folder", () => {
  expect(readCommandOutput(fixture("keras"), file(""), "val_loss").val.steps.length).toBeGreaterThan(1);
});

it.each([
  [{}, ["starting", "score: 12"], "score", "1:12"],
  [{}, ["step 10 loss 2.5", "step 20 loss 2.25", "Final test accuracy: 91.5%"], "accuracy", "20:91.5"],
  [{}, ["val_acc 0.5", "val_acc 0.75"], "val_acc", "1:0.5 2:0.75"],
  [{}, ["iter 5: loss 2.5, time 9ms", "bleu: 20.5"], "bleu", "5:20.5"],
  [{ "results.json": '{"score": 0.5, "n": 3}' }, [], "score", "1:0.5"],
  [{ "metrics.jsonl": lines('{"step": 7, "loss": 2}', '{"score": 0.5}') }, [], "score", "7:0.5"],
])("takes a metric that has no step: %j %j", (files, printed, metric, points) => {
  expect(output(files, metric, ...printed).points).toBe(points);
});

it("lists what there is, and takes no training metric for the one asked", () => {
  const found = output(
    { "metrics.jsonl": '{"step": 1, "train_acc": 0.5, "score": 3}\n' },
    "acc",
    "step 1 loss 2.5",
  );
  expect([found.points, found.found]).toEqual(["", ["train_acc", "score", "loss"]]);
});

it.each([
  [["Test loss: 0.3, accuracy: 0.91"]],
  [["{'accuracy': 0.91, 'f1': 0.5}"]],
  [["accuracy: tensor(0.91, device='cuda:0')"]],
  [["epoch 1 accuracy 0.5", "epoch 2 accuracy 0.7", "accuracy: 0.91"]],
  [["step 10 accuracy 0.5", "step 20 accuracy 0.7", "accuracy: 0.91"]],
])("ends at the last value printed: %j", (printed) => {
  expect(output({}, "accuracy", ...printed).val.values.at(-1)).toBe(0.91);
});

it("reads a command's output past the limits on a log", () => {
  const printed = file(`step 1 val_loss 3.5\n${"=".repeat(4_000_001)}\nstep 2 val_loss 2.5\n`);
  expect([...readCommandOutput(folder({}), printed, "val_loss").val.values]).toEqual([3.5, 2.5]);
});

it("says when a validation metric was passed over, or the last value is null", () => {
  const rows = lines('{"step": 1, "acc": 0.9, "val_acc": 0.8}', '{"step": 2, "acc": null}');
  const { notes, crash } = output({ "metrics.jsonl": rows }, "acc");
  expect([notes.join(), crash]).toEqual([
    expect.stringContaining('not the "val_acc"'),
    expect.stringContaining("acc ends in null"),
  ]);
});
