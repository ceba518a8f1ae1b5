import { expect, test } from "vitest";
import { exampleLogs } from "../logs/examples";
import { readLog } from "../logs/read";
import { plotLog } from "./log";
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
