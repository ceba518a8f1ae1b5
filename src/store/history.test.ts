import { readdirSync, statSync } from "node:fs";
import { expect, test } from "vitest";
import { codes, warning } from "../stats/testing/runs";
import type { Comparison } from "../stats/types";
import { scratchFolder } from "../testing/scratch";
import { compareStudy } from "../verdict/study";
import { historyPath, readHistory, recordVerdictsSeen } from "./history";
import { type SyntheticOptions, syntheticResults } from "./testing/synthetic";

const arms = [{ name: "ref" }, { name: "flash" }];

/** The first verdict of one study, after the verdicts of another were seen. */
async function after(seen: SyntheticOptions, now: SyntheticOptions): Promise<Comparison> {
  const dir = scratchFolder();
  for (const options of [seen, now]) await recordVerdictsSeen(dir, syntheticResults({ arms, ...options }));
  const history = await readHistory(dir);
  return compareStudy({ ...syntheticResults({ arms, ...now }), history })[0] as Comparison;
}

test("seeds added after a look are paid for, and seeds removed block a yes", async () => {
  const added = await after({ seeds: 3 }, { seeds: 5 });
  expect(added).toMatchObject({ exploratory: true, headline: expect.stringContaining("(exploratory)") });
  expect(warning(added, "exploratory")).toContain("look 2, so it is tested at 1.3%");
  expect(added.ci90?.[1]).toBeGreaterThan(1.4 * ((await after({}, {})).ci90?.[1] ?? 1));
  expect(warning(await after({ seeds: 5 }, { seeds: 3 }), "missing-runs")).toContain("removed");
});

test("so does a changed margin, even if the arms are renamed", async () => {
  const found = await after({}, { margin: 0.02, arms: [{ name: "a" }, { name: "b" }] });
  expect(found.exploratory).toBe(true);
  expect(warning(found, "exploratory")).toContain("from 0.01 to 0.02");
});

test.each<[string, SyntheticOptions, SyntheticOptions]>([
  ["finishing the planned seeds", { arms: [{ name: "ref" }, { name: "flash", failed: 3 }] }, {}],
  [
    "a change before the candidate had a run",
    { arms: [{ name: "ref" }, { name: "flash", failed: 5 }] },
    { seeds: 6 },
  ],
  ["more seeds for the reference alone", {}, { arms: [{ name: "ref", seeds: 8 }, { name: "flash" }] }],
  ["another arm, and repeats", {}, { arms: [...arms, { name: "third" }], repeats: 2 }],
  ["a study of all new runs", {}, { steps: 150, seeds: 6, margin: 0.02 }],
])("%s is not exploratory", async (_, seen, now) => {
  const found = await after(seen, now);
  expect([found.exploratory, codes(found)]).toEqual([false, []]);
});

test("looking again writes nothing, and commands that look at once lose nothing", async () => {
  const dir = scratchFolder();
  const look = (margin: number) => recordVerdictsSeen(dir, syntheticResults({ arms, margin }));
  await Promise.all([0.01, 0.02, 0.01].map(look));
  expect((await readHistory(dir)).map(({ margin }) => margin).sort()).toEqual([0.01, 0.02]);
  const times = () => [dir, historyPath(dir)].map((path) => statSync(path).mtimeMs);
  const before = times();
  await look(0.01);
  expect([times(), readdirSync(dir)]).toEqual([before, ["history.json"]]);
});

test("judging another metric is no change of design", async () => {
  const [dir, results] = [scratchFolder(), syntheticResults({ arms, margin: 0.02 })];
  await recordVerdictsSeen(dir, results);
  Object.assign(results.plan.metrics[0], { name: "val_bpb", margin: 0.005 });
  expect(compareStudy({ ...results, history: readHistory(dir) })[0]?.exploratory).toBe(false);
});

test("all new seeds are another look at the same setups, and do not erase a divergence", async () => {
  const reseeded = async (seen: SyntheticOptions) => {
    const dir = scratchFolder();
    await recordVerdictsSeen(dir, syntheticResults({ arms, ...seen }));
    const results = syntheticResults({ arms });
    for (const task of results.plan.tasks) Object.assign(task, { id: `${task.id} again`, initSeed: 9 });
    return compareStudy({ ...results, history: readHistory(dir) })[0] as Comparison;
  };
  expect((await reseeded({})).look).toBe(2);
  const erased = await reseeded({ arms: [{ name: "ref" }, { name: "flash", divergeAt: 40 }] });
  expect(warning(erased, "missing-runs")).toContain('"diverged" was seen');
});
