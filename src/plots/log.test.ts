import { expect, test } from "vitest";
import { exampleLogs } from "../logs/examples";
import { readLog } from "../logs/read";
import { plotLog } from "./curves";
import { traces } from "./testing/figures";

test("each loss series of a log is drawn under its own name, with the reader's notes as warnings", () => {
  const log = { ...readLog(exampleLogs().ref[0] as string), notes: ["The last line was cut."] };
  const figure = plotLog(log);
  expect(traces(figure).map(({ name, x }) => [name, x.length])).toEqual([
    ["train_loss", 300],
    ["val_loss", 10],
  ]);
  expect(figure.warnings).toEqual(log.notes);
});

test("a series that diverges is named, and does not flatten the others", () => {
  const log = readLog(exampleLogs().ref[0] as string);
  log.series[0]?.values.fill(1e9, 150);
  const figure = plotLog(log);
  expect(figure.caption).toContain("Diverged: train_loss at 150.");
  expect(figure.layout.yaxis?.range?.[1]).toBeLessThan(10);
});
