import { expect, test } from "vitest";
import type { Results, Run } from "../core/results";
import { summarizeSavings } from "./savings";
import { between } from "./series";
import { compareStudy } from "./study";
import { commandStudy } from "./testing/commands";
import { codes, warning } from "./testing/runs";
import type { Comparison } from "./types";

const REF = [0.9, 0.91, 0.92];
const LEAN = [0.901, 0.909, 0.92];
const compare = (results: Results) => compareStudy(results)[0] as Comparison;

test("an arm without a revision is called the working tree", () => {
  const results = commandStudy(REF, LEAN);
  Object.assign(results.plan.arms[0] ?? {}, { revision: "origin/main" });
  expect(compare(results).subject).toContain("files from the working tree in place of origin/main");
});

test("a command's runs are judged at their last value", () => {
  expect(compare(commandStudy(REF, LEAN))).toMatchObject({
    ...{ answer: "yes", metric: "val/acc", step: 3, paired: true, provisional: false, warnings: [] },
    subject: "width 32 in place of 64",
  });
  expect(compare(commandStudy(REF, [0.85, 0.861, 0.87])).answer).toBe("no");
});

test("a run that ends early is named, and still counts", () => {
  const results = commandStudy(REF, LEAN);
  const early = results.runs.at(-1) as Run;
  early.val = between(early.val, 0, 2);
  const found = compare(results);
  expect(found.runs.candidate.at(-1)?.loss).toBe(0.7);
  expect(warning(found, "unequal-lengths")).toContain("lean_s2 (step 2)");
});

test.each([
  [[0.9, 0.9, 0.9], [0.901, 0.901, 0.901], ["seed-ignored"]],
  [REF, REF, ["identical-arms"]],
  [
    [0.9, 0.9],
    [0.9, 0.9],
    ["identical-arms", "seed-ignored"],
  ],
])("%j against %j is no yes", (ref, lean, expected) => {
  const found = compare(commandStudy(ref, lean));
  expect([found.verdict, found.answer, codes(found)]).toEqual(["equivalent", "undecided", expected]);
});

test("one command on two versions of its files may give identical results", () => {
  const results = commandStudy(REF, REF);
  for (const { arm, command } of results.runs)
    Object.assign(command?.task ?? {}, { files: arm, command: ["train"] });
  expect([compare(results).answer, codes(compare(results))]).toEqual(["yes", ["identical-arms"]]);
});

test("arms on different devices are not tested", () => {
  const results = commandStudy(REF, LEAN);
  for (const { arm, command } of results.runs) Object.assign(command?.environment ?? {}, { device: arm });
  expect(compare(results)).toMatchObject({ answer: "undecided", ci90: null });
  expect(summarizeSavings(results)[0]).toMatchObject({ wallSeconds: null, peakGpuBytes: null });
});

test("savings give wall time with an interval, and say what the peaks include", () => {
  const [savings] = summarizeSavings(commandStudy(REF, LEAN));
  expect(savings).toMatchObject({
    wallSeconds: { reference: 65, candidate: 33, differs: true },
    peakGpuBytes: { change: -0.5 },
  });
  expect(savings?.speed).toMatch(
    /^lean takes 49% less wall time than ref \(33 s against 65 s .* 95% interval/,
  );
  expect(savings?.memory).toMatch(/50% less GPU memory \(1 GiB against 2 GiB\).*whole process tree/);
});

test("a share is not held against a percentage", () => {
  const results = commandStudy(REF, LEAN);
  for (const run of results.runs.filter(({ arm }) => arm === "lean"))
    run.val = { ...run.val, values: run.val.values.map((value) => 100 * value) };
  const found = compare(results);
  expect([found.answer, found.gap]).toEqual(["undecided", null]);
  expect(JSON.stringify(found)).toContain("in percent for lean");
});
