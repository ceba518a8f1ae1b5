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
