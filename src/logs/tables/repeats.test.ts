import { expect, it } from "vitest";
import { points, read } from "../testing/files";

const steps = (...pairs: string[]) =>
  pairs.flatMap((all) => all.split(" ")).map((pair) => `step ${pair.replace(":", " loss ")}`);

it.each([
  ["another run", steps("1:9 2:8", "1:7 2:6"), { "1 - loss": "1:9 2:8", "2 - loss": "1:7 2:6" }, /2 runs/],
  [
    "a shorter second stage",
    steps("1:9 2:8 3:7", "1:2 2:1"),
    { "1 - loss": "1:9 2:8 3:7", "2 - loss": "1:2 2:1" },
    /2 runs/,
  ],
  [
    "a longer run after a whole one",
    steps("1/2:9 2/2:8", "1/3:7 2/3:6 3/3:5"),
    { "1 - loss": "1:9 2:8", "2 - loss": "1:7 2:6 3:5" },
    /2 runs/,
  ],
  ["an attempt cut short", steps("1:9 2:8", "1:7 2:6 3:5"), { loss: "1:7 2:6 3:5" }, /stopped at step 2/],
  [
    "a stage that starts later",
    steps("0/9:9 5/9:8 9/9:7", "5/7:2 7/7:1"),
    { "1 - loss": "0:9 5:8 9:7", "2 - loss": "5:2 7:1" },
    /2 runs/,
  ],
  [
    "runs with one training point",
    [
      "step 0 val_loss 9",
      ...steps("1:8"),
      "step 2 val_loss 7",
      "step 0 val_loss 9",
      ...steps("1:6"),
      "step 2 val_loss 5",
    ],
    { "1 - val_loss": "0:9 2:7", "1 - loss": "1:8", "2 - val_loss": "0:9 2:5", "2 - loss": "1:6" },
    /2 runs/,
  ],
  ["a resume", steps("1:9 2:8 3:7", "2:6 3:5 4:4"), { loss: "1:9 2:6 3:5 4:4" }, /resume/],
  ["ranks with no label", steps("1:9 1:7 2:6 2:4"), { loss: "1:8 2:5" }, /mean/],
  [
    "ranks out of order",
    ["[rank0]: step 1 loss 9", "[rank0]: step 2 loss 6", "[rank1]: step 1 loss 7", "[rank1]: step 2 loss 4"],
    { loss: "1:8 2:5" },
    /2 ranks/,
  ],
  ["a rank column", ["rank,step,loss", "0,1,9", "1,1,7"], { loss: "1:8" }, /2 ranks/],
  [
    "LoRA's rank",
    ["rank,step,loss", "4,1,9", "4,2,8", "8,1,7", "8,2,6"],
    { "rank=4 - loss": "1:9 2:8", "rank=8 - loss": "1:7 2:6" },
    /^$/,
  ],
  ["a closing evaluation", ["step,val_loss", "1,9", "2,8", "2,7"], { val_loss: "1:9 2:8" }, /again .* as 7/],
  [
    "side lines",
    [...steps("1:9"), "ema step 1 loss 5", ...steps("2:8"), "ema step 2 loss 4"],
    { loss: "1:9 2:8" },
    /another form/,
  ],
  [
    "reprinted evaluations",
    ["step,loss,val_loss", "1,9,0", "2,8,0", "3,7,5", "4,6,5", "5,5,4", "6,4,4"],
    { loss: "1:9 2:8 3:7 4:6 5:5 6:4", val_loss: "3:5 5:4" },
    /reprinted/,
  ],
  [
    "a model that died",
    ["step,loss,val_loss", "1,9,3", "2,8,2", "3,7,5", "4,6,5", "5,5,5", "6,4,5"],
    { loss: "1:9 2:8 3:7 4:6 5:5 6:4", val_loss: "1:3 2:2 3:5 4:5 5:5 6:5" },
    /^$/,
  ],
  [
    "one value at two precisions",
    [
      "step 1 val loss 0.123456",
      "[1] step=1 val loss=0.1235",
      "step 2 val loss 0.112",
      "[2] step=2 val loss=0.11198",
    ],
    { "val loss": "1:0.123456 2:0.11198" },
    /count once/,
  ],
  ["rows sorted backwards", ["step,loss", "3,7", "2,8", "1,9"], { loss: "1:9 2:8 3:7" }, /sorted/],
])("reads %s", (_, rows, expected, note) => {
  const log = read(...rows);
  expect([points(log), log.notes.join()]).toEqual([expected, expect.stringMatching(note)]);
});

it.each([
  [
    "two networks",
    ["[G] step 1 loss 1.5", "[D] step 1 loss 0.5", "[G] step 2 loss 1.4", "[D] step 2 loss 0.6"],
    1,
    2,
  ],
  [
    "two seeds in turn",
    ["seed 1 step 1 loss 3.5", "seed 2 step 1 loss 3.6", "seed 1 step 2 loss 3.1", "seed 2 step 2 loss 3.2"],
    1,
    2,
  ],
  ["rows that nothing tells apart", ["step,loss", "1,9", "1,7", "2,6", "2,4"], 2, 3],
  ["a stray point", steps("1:9 2:8 3:7 4:6 2:1 5:5"), 2, 5],
  ["a last step with two values", steps("1:9 2:8 3:7 3:6"), 3, 4],
  [
    "an evaluation's own count",
    [
      ...steps("10:9 20:8"),
      "val step 1 loss 3.5",
      "val step 2 loss 3.6",
      ...steps("30:7"),
      "val step 1 loss 3.1",
      "val step 2 loss 3.2",
    ],
    3,
    6,
  ],
])("refuses %s, and shows both lines", (_, rows, first, second) => {
  const shown = [first, second].map((line) => `  line ${line}, "${rows[line - 1]}"`).join("\n");
  expect(() => read(...rows)).toThrow(shown);
});

it("gives an opening evaluation, and a printed seed, to the run that follows", () => {
  const run = (seed: number) => [
    `seed: ${seed}`,
    `step 0 val_loss ${seed}.5`,
    ...steps("1:9 2:8"),
    `step 2 val_loss ${seed}.25`,
  ];
  const log = read(...run(4), ...run(3));
  expect(points(log)).toMatchObject({ "1 - val_loss": "0:4.5 2:4.25", "2 - val_loss": "0:3.5 2:3.25" });
  expect(log.runs.map(({ pairKey }) => pairKey)).toEqual(["4:4", "3:3"]);
});
