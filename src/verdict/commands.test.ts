import { expect, test } from "vitest";
import { metricNamed } from "../core/metric";
import type { Results, Run } from "../core/results";
import { overall } from "../stats/decision";
import { summarizeSavings } from "../stats/savings";
import { between } from "../stats/series";
import { commandStudy } from "../stats/testing/commands";
import { codes, points, warning } from "../stats/testing/runs";
import type { Comparison } from "../stats/types";
import { compareStudy } from "./study";

const REF = [0.9, 0.91, 0.92];
const LEAN = [0.901, 0.909, 0.92];
const compare = (results: Results) => compareStudy(results)[0] as Comparison;

function atOneCost(results: Results): Results {
  for (const run of results.runs) run.costs = { wallSeconds: 60 };
  return results;
}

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

test("a run that ends early blocks a yes, and still counts", () => {
  const results = commandStudy(REF, LEAN);
  const early = results.runs.at(-1) as Run;
  early.val = between(early.val, 0, 2);
  const found = compare(results);
  expect(found.runs.candidate.at(-1)?.loss).toBe(0.7);
  expect(warning(found, "crashed")).toContain("lean_s2 (stopped at step 2)");
});

test.each([
  [[0.9, 0.9, 0.9], [0.901, 0.901, 0.901], ["no-spread"]],
  [REF, REF, ["no-effect"]],
  [
    [0.9, 0.9],
    [0.9, 0.9],
    ["no-spread", "no-effect"],
  ],
])("%j against %j is no yes", (ref, lean, expected) => {
  const found = compare(atOneCost(commandStudy(ref, lean)));
  expect([found.verdict, found.answer, codes(found)]).toEqual(["inconclusive", "undecided", expected]);
});

test("identical results pass if they cost less, or if only the code changed", () => {
  expect(compare(commandStudy(REF, REF))).toMatchObject({ answer: "yes", warnings: [] });
  const results = atOneCost(commandStudy(REF, REF));
  for (const arm of results.plan.arms) arm.vars = {};
  expect(codes(compare(results))).toEqual(["no-effect"]);
  for (const arm of results.plan.arms) arm.revision = arm.name;
  expect(compare(results)).toMatchObject({ answer: "yes", warnings: [] });
});

test("a few milliseconds are no sign that a setting took effect", () => {
  const results = commandStudy(REF, REF);
  for (const run of results.runs) run.costs = { wallSeconds: run.arm === "lean" ? 0.025 : 0.02 };
  expect(codes(compare(results))).toEqual(["no-effect"]);
});

test("a branch that no run reads passes, however noisy the runs", () => {
  const results = commandStudy(REF, [0.95, 0.85, 0.9]);
  for (const arm of results.plan.arms) Object.assign(arm, { vars: {}, revision: arm.name });
  for (const run of results.runs) run.fingerprint = `${run.pairKey}`;
  expect(compare(results)).toMatchObject({
    answer: "yes",
    headline: expect.stringContaining("changes nothing"),
  });
  Object.assign(results.runs[0] ?? {}, { fingerprint: "other" });
  expect(compare(results).answer).toBe("undecided");
});

test("runs that read different versions of an input are not tested", () => {
  const results = commandStudy(REF, LEAN);
  for (const run of results.runs) run.inputs = { "data.csv": run.arm };
  expect(compare(results)).toMatchObject({
    ci90: null,
    headline: expect.stringContaining("versions of data.csv"),
  });
});

test("each of several metrics has its own margin and answer", () => {
  const results = commandStudy(REF, LEAN);
  results.plan.metrics.push({ ...metricNamed("val_loss"), margin: 0.1 });
  for (const [at, run] of results.runs.entries())
    run.metrics.val_loss = points([1, 3], [3, (run.arm === "ref" ? 2 : 2.5) + at ** 2 / 1000]);
  const found = compareStudy(results);
  expect(
    found.map(({ metric, margin, answer, holdsTogether }) => [metric, margin, answer, holdsTogether]),
  ).toEqual([
    ["val/acc", 0.009, "yes", false],
    ["val_loss", 0.1, "no", false],
  ]);
  expect(overall(found)).toEqual([found[1]]);
});

test("arms on different devices are not tested", () => {
  const results = commandStudy(REF, LEAN);
  for (const { arm, environment } of results.runs) environment.device = arm;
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
