import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { scratchFolder, write } from "../../testing/scratch";
import { readLog } from "../read";
import { eventBytes, type Row, WRITERS } from "../stores/testing/writers";
import { points, read } from "../testing/files";

const logged = (step: number, loss: number, norm = 1): Row[] => [
  ["train/loss", step, loss],
  ["train/grad_norm", step, norm],
];

describe("a loss of 0 that stands for NaN", () => {
  it.each(Object.entries(WRITERS))("is NaN in %s, and the closing mean is left out", (_, writeRuns) => {
    const dir = scratchFolder();
    const closing: Row[] = [
      ["train/train_runtime", 30, 9],
      ["train/train_loss", 30, 1],
    ];
    const rows = [...logged(10, 2.5), ...logged(20, 0, Number.NaN), ...logged(30, 0, Number.NaN), ...closing];
    writeRuns(dir, [{ name: "a", seed: 0, rows }]);
    const log = readLog(dir);
    expect([points(log), log.runs[0]?.divergence]).toEqual([
      { "train/loss": "10:2.5 20:NaN 30:NaN" },
      { onset: 20, stop: 30 },
    ]);
  });

  it.each([
    [
      "in printed output",
      ["{'loss': 2.5, 'grad_norm': 1.5, 'epoch': 0.5}", "{'loss': 0.0, 'grad_norm': nan, 'epoch': 1.0}"],
      "1:2.5 2:NaN",
    ],
    [
      "after a sudden fall, with no gradient norm",
      ["step,loss,learning_rate", "1,2.5,1", "2,0,1"],
      "1:2.5 2:NaN",
    ],
    [
      "not beside a finite gradient norm",
      ["step,loss,grad_norm,learning_rate", "1,2.5,1,1", "2,0,1,1"],
      "1:2.5 2:0",
    ],
    ["not after a loss near 0", ["step,loss,learning_rate", "1,0.0001,1", "2,0,1"], "1:0.0001 2:0"],
  ])("is seen %s", (_, rows, expected) => {
    expect(points(read(...rows)).loss).toBe(expected);
  });
});

it.each([
  ["a resume", [30, 40], { "train/loss": "10:3 20:3 30:2 40:2" }],
  [
    "a new run",
    [10, 20],
    {
      "runs/May01_10-00-00_host - train/loss": "10:3 20:3 30:3",
      "runs/May01_11-00-00_host - train/loss": "10:2 20:2",
    },
  ],
])("a second dated folder can be %s", (_, steps, expected) => {
  const dir = scratchFolder();
  const start = (hour: number, own: number[], loss: number) =>
    write(
      join(dir, `runs/May01_${hour}-00-00_host/events.out.tfevents.1`),
      eventBytes(
        own.flatMap((step) => logged(step, loss)),
        { time: 100 * hour },
      ),
    );
  start(10, [10, 20, 30], 3);
  start(11, steps, 2);
  expect(points(readLog(dir))).toEqual(expected);
});
