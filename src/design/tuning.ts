/** The trials beside an arm's seeds that turn one of its settings: for tuning, and at other lengths. */

import type { NearTie } from "../checks/tuning-near-tie";
import { InputError, suggest } from "../core/errors";
import { type Metric, worseSign } from "../core/metric";
import type { Arm, Search, Trial } from "../core/plan";
import type { Results } from "../core/results";
import { runsById } from "../core/scales";
import { failedByDivergence, scoreOf } from "../stats/divergence";
import { mean } from "../stats/moments";
import type { WrittenArm } from "../workloads/settings";
import type { Drafter, TrialDraft, Tunable } from "../workloads/workload";
import { AUTO_BUDGET, searchAuto, searchGrid } from "./search";
import type { Settings } from "./settings/schema";

const FIRST_TUNING_SEED = 1_000_000;

/** The further seeds on which the values of a near tie are tried: the best, and a neighbour or two. */
const TIE_SEEDS = 4;
export const MOST_TIE_RUNS = 3 * TIE_SEEDS;

/** What a dry run assumes of an "auto" search: one doubling beyond the first three values, and two to refine. */
const USUAL_VALUES = 6;

/** One scale of a study, with what its design needs of the workload and the store. */
export interface Scale extends Drafter {
  settings: Settings;
  metric: Metric;
  identify(draft: TrialDraft): Trial;
  /** What there is of these trials. */
  read(arms: Arm[], trials: Trial[]): Results;
}

/** `place` is the key of `study.json` that names the setting. */
function findTunable(scale: Scale, arm: WrittenArm, name: string, place: string): Tunable {
  const tunables = scale.tunables(arm);
  const found = tunables.get(name);
  if (found) return found;
  const hint = tunables.size > 0 ? suggest(name, [...tunables.keys()]) : "Give it a number to start from.";
  throw new InputError(`${place}: the arm "${arm.name}" has no numeric setting "${name}". ${hint}`);
}

function sideTrials(scale: Scale, arm: WrittenArm, role: Trial["role"], variant: string): Trial[] {
  return scale.draft(arm, role).trials.map((draft) => scale.identify({ ...draft, role, variant }));
}

function tryValue(scale: Scale, arm: WrittenArm, setting: string, value: number, more = 0) {
  const taken = new Set(scale.arms.flatMap(({ seeds }) => seeds));
  const seeds: number[] = [];
  for (let seed = FIRST_TUNING_SEED; seeds.length < (scale.settings.tuneSeeds ?? 1) + more; seed++)
    if (!taken.has(seed)) seeds.push(seed);
  const trials = sideTrials(scale, { ...arm, seeds }, "tune", `${setting}=${value}`);
  const results = scale.read([], trials);
  const runs = runsById(results);
  const scores = [...runs.values()].map((run) => scoreOf(run, scale.metric));
  const diverged = results.failures.some(failedByDivergence) || scores.includes(null);
  const result = scores.length === trials.length && !diverged ? mean(scores as number[]) : null;
  // One diverged run settles a value, so its other seeds are not waited for.
  const needed = trials.filter(({ id }) => !diverged || runs.has(id));
  return { value, ids: trials.map(({ id }) => id), result, diverged, needed };
}

type Tried = ReturnType<typeof tryValue>;
type Grid = "auto" | number[];

/**
 * The tied values on more seeds, or none until each has ended. Their results are shifted together to the level of
 * the seeds that all values share, so that they still compare with the others.
 */
function breakTie(before: Map<number, Tried>, after: Tried[]): Tried[] {
  if (after.some(({ result, diverged }) => result === null && !diverged)) return [];
  const shiftOf = ({ value, result }: Tried) =>
    result === null ? [] : (before.get(value)?.result ?? result) - result;
  const shift = mean(after.flatMap(shiftOf));
  return after.map((row) => ({ ...row, result: row.result === null ? null : row.result + shift }));
}

function searchSetting(scale: Scale, arm: WrittenArm, setting: string, grid: Grid, tie?: NearTie) {
  const place = `${arm.tune ? `${arm.place}.` : ""}tune.${setting}`;
  const tunable = findTunable(scale, arm, setting, place);
  const bad =
    grid === "auto" || tunable.isFree ? undefined : grid.find((value) => tunable.snap(value) !== value);
  if (bad !== undefined) throw new InputError(`${place}: ${setting} cannot be ${bad}. Remove that value.`);
  if (grid === "auto" && !(tunable.start > 0)) {
    throw new InputError(
      `${place}: "auto" doubles and halves, so the arm "${arm.name}" needs a positive ${setting} to start from.`,
    );
  }
  const tried = new Map<number, Tried>();
  const score = (value: number): number | undefined => {
    const row = tried.get(value) ?? tryValue(scale, tunable.armWith(value), setting, value);
    tried.set(value, row);
    if (row.result !== null) return worseSign(scale.metric) * row.result;
    return row.diverged ? Number.POSITIVE_INFINITY : undefined;
  };
  let { values, ...found } = grid === "auto" ? searchAuto(tunable, score) : searchGrid(grid, score);
  const tied = tie && tie.best === found.best ? [tie.best, ...tie.rivals.map(({ value }) => value)] : [];
  const retried = tied.map((value) => tryValue(scale, tunable.armWith(value), setting, value, TIE_SEEDS));
  const settled = breakTie(tried, retried);
  if (settled.length > 0) {
    for (const row of settled) tried.set(row.value, row);
    const { best } = searchGrid(tied, score);
    found = { done: true, best, atEdge: best === values[0] || best === values.at(-1) };
  }
  const rows = values.flatMap((value) => tried.get(value) ?? []);
  const budget = grid === "auto" ? AUTO_BUDGET : values.length;
  return {
    search: { setting, budget, tried: rows.map(({ needed, ...row }) => row), ...found },
    trials: [...rows, ...retried].flatMap(({ needed }) => needed),
    tuned: found.best === null ? null : tunable.armWith(found.best),
  };
}

/** Searches one setting after the other, each from the best values so far. `tuned` is null until all have one. */
export function tune(scale: Scale, written: WrittenArm, ties: NearTie[]) {
  const { tune: shared = {}, tuneSeeds = 1 } = scale.settings;
  const [searches, trials]: [Search[], Trial[]] = [[], []];
  const later = { expected: 0, greatest: 0 };
  let tuned: WrittenArm | null = written;
  for (const [setting, grid] of Object.entries(written.tune ?? shared)) {
    const tie = ties.find((one) => one.arm === written.name && one.setting === setting);
    const { search, ...found } = searchSetting(scale, tuned ?? written, setting, grid, tie);
    const listed = tuned ? search.tried.length : 0;
    if (!tuned || !search.done) {
      later.expected += Math.max(0, (grid === "auto" ? USUAL_VALUES : search.budget) - listed) * tuneSeeds;
      later.greatest += (search.budget - listed) * tuneSeeds;
    }
    if (!tuned) continue;
    searches.push(search);
    trials.push(...found.trials);
    tuned = found.tuned;
  }
  return { searches, trials, tuned, later };
}

/** The whole schedule stretches, so that each length has its own full decay. */
export function otherLengths(scale: Scale, arm: WrittenArm): { factor: number; trials: Trial[] }[] {
  const { speedup } = scale.settings;
  if (!speedup) return [];
  const { lengths = [0.5, 0.75, 1.5, 2], seeds = 3, setting = "steps" } = speedup === true ? {} : speedup;
  const onFirstSeeds = { ...arm, seeds: arm.seeds.slice(0, seeds) };
  const { start, snap, armWith } = findTunable(scale, onFirstSeeds, setting, "speedup.setting");
  const values = new Set(lengths.map((factor) => snap(start * factor) ?? start).sort((a, b) => a - b));
  values.delete(start);
  return [...values].map((value) => {
    const [factor, changed] = [value / start, armWith(value)];
    const stretched = scale.stretch?.(changed, factor) ?? changed;
    return { factor, trials: sideTrials(scale, stretched, "length", `${setting}=${value}`) };
  });
}
