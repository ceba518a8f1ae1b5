import { expect, it } from "vitest";
import { points, read } from "../testing/files";

it.each([
  [["3.5", "3.25"]],
  [["# AdamW", "", " 3.5 ", "3.25, # rerun"]],
  [["val_loss", "3,5", "3,25"]],
  [["Final losses, batch 8", "3.5", "3.25"]],
  [["3.5, 3.25"]],
  [["seed 0: 3.5", "seed 1: 3.25", "mean: 3.375"]],
  [["3.5", "3.25", "mean 3.375"]],
  [["seed,final_loss", "7,3.5", "8,3.25", "Average,3.375"]],
])("reads two runs from %j", (rows) => {
  const log = read(...rows);
  expect([log.format, points(log), log.runs.length]).toEqual([
    "final-losses",
    { final_loss: "1:3.5 2:3.25" },
    2,
  ]);
});

it("keeps a diverged run", () => {
  expect(points(read("3.5", "nan"))).toEqual({ final_loss: "1:3.5 2:NaN" });
});

it("does not pass over a line that it cannot read", () => {
  expect(() => read("3.5", "crashed", "3.25")).toThrow(/line 2, "crashed"/);
});

it.each([[["seed", "0", "1"]], [["step 1: 3.5", "step 2: 3.25"]], [["Dear reader,", "no losses here."]]])(
  "refuses %j",
  (rows) => {
    expect(() => read(...rows)).toThrow(/no losses were found/);
  },
);

it("warns of a list that is one run's curve", () => {
  const list = (loss: (at: number) => number) =>
    read(...Array.from({ length: 30 }, (_, at) => loss(at).toFixed(4)));
  expect(list((at) => 3 + 5 / (at + 1)).notes.join()).toContain("like one run's curve");
  expect(list((at) => 3 + Math.sin(at) / 100).notes).toEqual([]);
});
