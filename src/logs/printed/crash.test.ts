import { expect, it } from "vitest";
import { readCommandOutput } from "../command-output";
import { file, folder, lines, read } from "../testing/files";

const TRAINING = ["step 1 loss 2.5", "step 2 loss 2.25"];
const TRACEBACK = [
  "Traceback (most recent call last):",
  '  File "train.py", line 9, in <module>',
  "    loss = 0.5 * model(x)",
  "RuntimeError: loss is nan",
];

it.each<[unknown[], string | undefined]>([
  [TRACEBACK, "RuntimeError: loss is nan"],
  [TRACEBACK.map((line) => `[rank1]: ${line}`), "RuntimeError: loss is nan"],
  [
    [...TRACEBACK, "wandb: loss 2.25", TRACEBACK[0], "ChildFailedError: train.py"],
    "RuntimeError: loss is nan",
  ],
  [TRACEBACK.slice(0, 2), TRACEBACK[0]],
  [["run.sh: line 3: 812 Killed python train.py"], "run.sh: line 3: 812 Killed python train.py"],
  [["CUDA out of memory. Tried to allocate 2 GiB"], "CUDA out of memory. Tried to allocate 2 GiB"],
  [[...TRACEBACK, "step 3 loss 2.125"], undefined],
  [
    ["Exception ignored in: <function Loader.__del__>", ...TRACEBACK.slice(0, 3), "OSError: closed"],
    undefined,
  ],
  ...[
    "Loss is nan, stopping training",
    "loss: inf",
    "Non-finite gradients, stopping",
    "training diverged",
    "NaN loss at step 3",
    "step 3 loss 2.125 val_loss nan",
    "WARNING:root:Loss is NaN, stopping training",
    "Batch 3: Invalid loss, terminating training",
    "NaN detected, aborting",
    "Terminated",
  ].map((line): [string[], string | undefined] => [[line], line]),
  ...[
    "No NaN losses were seen.",
    "non-finite gradient steps: 0",
    "step 3 loss 2.125 grad_norm inf",
    "Gradient overflow: inf in gradients, skipping step",
    "Warning: loss is nan",
    "Early stopping",
    "diverged: False",
  ].map((line): [string[], string | undefined] => [[line], undefined]),
  [["loss: inf", "step 3 loss 2.125"], undefined],
  [
    [...TRACEBACK, "best val_loss 2.0", "Set the environment variable HYDRA_FULL_ERROR=1"],
    "RuntimeError: loss is nan",
  ],
  [
    ["step 3 loss 2.2 val_loss nan", "step 4 loss 2.1 val_loss 2.3", "step 5 loss 2.0 val_loss nan"],
    undefined,
  ],
  [["Done"], undefined],
])("a log that ends in %j has the crash %j", (ending, crash) => {
  expect(read(...TRAINING, ...(ending as string[])).runs[0]?.crash).toBe(crash);
});

it("a command's crash is seen when its metrics come from a file", () => {
  const out = folder({ "metrics.jsonl": lines('{"step": 1, "val_loss": 2.5}') });
  expect(readCommandOutput(out, file(lines("Killed")), "val_loss").crash).toBe("Killed");
});

it.each([
  ["Early stopping: no improvement for 3 evaluations", true],
  ["EarlyStopping counter: 1 out of 3", undefined],
])("after %j, it stopped early: %j", (line, stoppedEarly) => {
  expect(read(...TRAINING, line).runs[0]?.stoppedEarly).toBe(stoppedEarly);
});
