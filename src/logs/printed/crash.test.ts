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
  ].map((line): [string[], string | undefined] => [[line], line]),
  ...[
    "step 3 loss nan",
    "Gradient overflow: inf in gradients, skipping step",
    "Warning: loss is nan",
    "Early stopping",
    "diverged: False",
  ].map((line): [string[], string | undefined] => [[line], undefined]),
  [["loss: inf", "step 3 loss 2.125"], undefined],
  [["Done"], undefined],
])("a log that ends in %j has the crash %j", (ending, crash) => {
  expect(read(...TRAINING, ...(ending as string[])).runs[0]?.crash).toBe(crash);
});

it("a command's crash is seen when its metrics come from a file", () => {
  const out = folder({ "metrics.jsonl": lines('{"step": 1, "val_loss": 2.5}') });
  expect(readCommandOutput(out, file(lines("Killed")), "val_loss").crash).toBe("Killed");
});
