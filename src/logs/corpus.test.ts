import { readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { lacksShared, sharedPath } from "../testing/needs";
import { type CompareLogsOptions, compareLogs } from "./compare/compare";
import { listLog } from "./listing";
import { readLog } from "./read";

interface Expected {
  name: string;
  kind: string;
  points: number;
  first: number[];
  last: number[];
  run?: string;
}

describe.skipIf(lacksShared())("files that are easy to misread", () => {
  it("give the expected series, or a refusal where there is none", () => {
    const path = (name: string) => sharedPath("data/failing/logs", name);
    const all: Record<string, { series: Expected[] }> = JSON.parse(
      readFileSync(path("expected.json"), "utf8"),
    );
    const near = (point: number[]) => point.map((value) => expect.closeTo(value, 3));
    const byName = (a: { name: string }, b: { name: string }) => a.name.localeCompare(b.name);
    for (const [name, { series }] of Object.entries(all)) {
      if (series.length === 0) {
        expect(() => readLog(path(name))).toThrow(/last stage/);
        continue;
      }
      const wanted = series.toSorted(byName).map((one) => ({
        ...one,
        kind: one.kind === "train" ? "train" : "validation",
        first: near(one.first),
        last: near(one.last),
      }));
      expect.soft(listLog(readLog(path(name))).series.sort(byName), name).toMatchObject(wanted);
    }
  });

  it.each([
    ["trainer-resumed", "train/loss", 12, 60, 2.004],
    ["rl/timesteps-only.csv", "rollout/ep_rew_mean", 40, 80_000, 180],
    ["rl/episodes.monitor.csv", "reward", 20, 20, 67],
    ["seconds-as-epoch.csv", "evaluation/Average Returns", 12, 11, 320],
    ["runs-with-num-steps.tsv", "val_bpb", 4, 4, 1.18],
    ["pandas-index.csv", "test_loss", 6, 6, 1.21],
    ["panel-epoch-id.csv", "val_gap", 8, 70, 1.6],
    ["mean-plus-minus.csv", "ECE", 3, 3, 0.07],
    ["step-keyed.json", "lm loss", 30, 30, 6],
    ["prose-cells.tsv", "val_bpb", 6, 6, 1.15],
    ["closing-summary.log", "val_bpb", 1, 39, 1.2345],
    ["later-progress-lines.log", "train_loss", 10, 1000, 3],
    ["steps-as-exponents.log", "loss", 5, 1e6, 2.3],
    ["one-value-two-precisions.log", "validation/loss", 4, 300, 0.1988],
    ["split-lists.json", "val/loss", 6, 6, 0.367],
    ["arm-label.md", "val_loss", 2, 2, 2.54],
    ["ten-rows.txt", "column 2", 10, 10, -0.0011],
  ])("%s has %s: %d points, the last at %d", (name, metric, length, step, value) => {
    const { series } = readLog(sharedPath("data/failing-0.2/logs", name));
    const ends = series
      .filter((one) => one.metric === metric)
      .map(({ steps, values }) => [steps.length, steps.at(-1), values.at(-1)]);
    expect(ends).toEqual([[length, step, expect.closeTo(value, 3)]]);
  });

  const compare = (ref: string[], candidate: string[], more: Partial<CompareLogsOptions> = {}) => {
    const paths = (names: string[]) => names.map((name) => sharedPath("data/failing/verdicts", name));
    return compareLogs({ ref: paths(ref), candidate: paths(candidate), ...more }).comparison;
  };
  const sides = (dir: string) =>
    ["r", "c"].map((side) => [0, 1, 2].map((run) => `${dir}/${side}${run}.csv`)) as [string[], string[]];

  it("give the right verdicts", () => {
    const worseBy = (gap: number) => ({ verdict: "worse", gap: expect.closeTo(gap, 2) });
    expect(compare(["accuracy-ref.txt"], ["accuracy-candidate.txt"])).toMatchObject({
      ...worseBy(-0.2),
      metric: "accuracy",
      unit: null,
    });
    expect(compare(...sides("other-metrics"), { metric: "val_acc" })).toMatchObject(worseBy(-0.2));
    expect(compare(...sides("other-metrics"), { metric: "val_ppl" })).toMatchObject({
      ...worseBy(1),
      gapInPerplexity: null,
    });
    expect(compare(["seeds-ref.csv"], ["seeds-candidate.csv"], { paired: true })).toMatchObject({
      verdict: "worse",
      ci95: [expect.closeTo(0.0275, 4), expect.closeTo(0.0325, 4)],
    });
    const crashed = compare(...sides("one-crashed"));
    expect([crashed.verdict, crashed.step]).toEqual(["worse", 2000]);
    expect(crashed.warnings.map(({ message }) => message).join()).toContain("r2.csv");
  });
});
