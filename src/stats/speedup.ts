/** What a gap is worth: how long the reference must train, with its own full decay, to end where the candidate does. */

import { worseSign } from "../core/metric";
import type { Results, Run } from "../core/results";
import { runsById } from "../core/scales";
import { labelTask } from "../core/tasks";
import { scoreOf } from "./divergence";
import type { Measurement } from "./measure";
import { mean, median } from "./moments";
import { along, locate } from "./series";
import { interval, pairedT } from "./t-test";
import type { Ratio, Speedup } from "./types";
import { metricLabel } from "./words/metric";
import { distinct, figure, list, sentences } from "./words/numbers";

type Cost = (run: Run) => number;

const work: Cost = ({ costs, val }) => costs.tokens ?? val.steps.at(-1) ?? Number.NaN;
/** Our trainer's time is for training steps only. It is unknown for a run that shared its GPU. */
const seconds: Cost = ({ costs: { wallSeconds, tokens = Number.NaN, tokensPerSecond = Number.NaN } }) =>
  wallSeconds ?? tokens / tokensPerSecond;

/** Null without a tested gap, or until the reference has finished at another length. */
export function findSpeedup(results: Results, measurement: Measurement): Speedup | null {
  const { gap, test, judged, design, runs } = measurement;
  const { lengths, lost } = lengthsOf(results, measurement);
  if (gap === null || !test || lengths.length < 2) return null;
  const curve = lengths.map(({ harms }) => mean(harms));
  const placeOf = (value: number): number => locate(curve, worseSign(judged) * value);
  const place = placeOf(gap);

  // The gap's error and the curve's are added as if independent.
  const errors = lengths.map(({ harms }) => errorOf(harms));
  const widen = (end: number) => gap + Math.sign(end - gap) * Math.hypot(end - gap, along(errors, place));
  const ends = test.interval(0.9).map(widen).map(placeOf);

  const ratioOf = (cost: Cost): Ratio | null => {
    const costsOf = (some: Run[]): number[] => some.map(cost).filter((value) => value > 0);
    const [ours, theirs] = [costsOf(runs.candidate), lengths.map((length) => costsOf(length.runs))];
    const logs = theirs.map(median).map(Math.log);
    const at = (position: number): number => median(ours) / Math.exp(along(logs, position));
    if (![place, ...ends].map(at).every(Number.isFinite)) return null;
    // Timings have noise of their own, which can even make a longer run the quicker.
    const noiseOf = (costs: number[]): number => errorOf(costs.map(Math.log));
    const noise = Math.hypot(noiseOf(ours), along(theirs.map(noiseOf), place));
    const reach = [0, ...ends.map((end) => Math.log(at(end) / at(place)))];
    const low = at(place) / Math.exp(Math.hypot(Math.min(...reach), noise));
    const high = at(place) * Math.exp(Math.hypot(Math.max(...reach), noise));
    return {
      ratio: at(place),
      ci90: [ends.includes(Infinity) ? null : low, ends.includes(-Infinity) ? null : high],
    };
  };
  const tokens = ratioOf(work);
  if (!tokens) return null;
  const all = [...runs.candidate, ...lengths.flatMap((length) => length.runs)];
  const time = distinct(all.map((run) => run.environment.device)).length === 1 ? ratioOf(seconds) : null;
  const bound = Number.isFinite(place) ? null : place > 0 ? "at most" : "at least";
  const unit = runs.candidate[0]?.costs.tokens ? "tokens" : "steps";

  const { candidate, reference } = design.names;
  const times = (ratio: Ratio, cost: string): string => {
    const { size, range } = describeRatio(ratio, bound);
    return `${size} times the ${cost}${range ? ` (90% interval: ${range})` : ""}`;
  };
  const span = `${figure(lengths[0]?.factor ?? 1)} to ${figure(lengths.at(-1)?.factor ?? 1)} times its length`;
  const sentence = sentences(
    `${candidate} reaches the same ${metricLabel(judged.name)} as ${reference} with ${times(tokens, unit)}${time ? ` and ${times(time, "time")}` : ""}.`,
    bound
      ? `That is only a bound: it ends ${place > 0 ? "better" : "worse"} than ${reference} does at any of ${span}.`
      : `That is read from runs of ${reference} at ${span}${unit === "tokens" ? ", each with its own full decay" : ""}.`,
    lost.length > 0 && `It is without ${list(lost)}, and may be off for that.`,
  );
  return { tokens, unit, time, bound, sentence };
}

/** Half of the 90% interval of their mean. */
function errorOf(values: number[]): number {
  return new Set(values).size > 1 ? interval(pairedT(values), 0.9)[1] - mean(values) : 0;
}

/**
 * The reference by rising length, with how much worse each seed ends than at the planned length; and the runs that
 * are `lost` to that. A length counts when it has a healthy run on a seed that the planned length has too.
 */
function lengthsOf(results: Results, { design: { names, judged } }: Measurement) {
  const { plan, failures } = results;
  const planned = results.runs.filter((run) => run.arm === names.reference && run.role === "seed");
  const scores = new Map(planned.map((run) => [run.pairKey, scoreOf(run, judged)]));
  const harmOf = (run: Run): number =>
    worseSign(judged) * ((scoreOf(run, judged) ?? Number.NaN) - (scores.get(run.pairKey) ?? Number.NaN));
  const others = plan.arms.find(({ name }) => name === names.reference)?.lengths ?? [];
  const byId = runsById(results);
  const found = others.map(({ factor, ids }) => ({ factor, runs: ids.flatMap((id) => byId.get(id) ?? []) }));
  const lengths = [{ factor: 1, runs: planned }, ...found].flatMap(({ factor, runs: all }) => {
    const runs = all.filter((run) => !Number.isNaN(harmOf(run)));
    return runs.length > 0 ? { factor, runs, harms: runs.map(harmOf) } : [];
  });
  const tasks = plan.tasks.filter(({ id }) => others.some(({ ids }) => ids.includes(id)));
  const lost = tasks.flatMap((task) => {
    const run = byId.get(task.id);
    if (run) return scoreOf(run, judged) === null ? `${run.label} (diverged)` : [];
    return `${labelTask(task)} (${failures.find(({ id }) => id === task.id)?.status ?? "not run"})`;
  });
  return { lengths: lengths.sort((a, b) => a.factor - b.factor), lost };
}

/** `0.71` with `0.67 to 0.75`. A bound has no range where that would only repeat it. */
export function describeRatio({ ratio, ci90 }: Ratio, bound: Speedup["bound"]) {
  const even = (value: number): string => (value >= 0.1 && value < 10 ? value.toFixed(2) : figure(value, 2));
  const [low, high] = ci90.map((end) => end && even(end));
  const range = low && high ? `${low} to ${high}` : low ? `${low} or more` : high && `${high} or less`;
  return {
    size: `${bound ? `${bound} ` : ""}${even(ratio)}`,
    range: bound && [low, high].includes(even(ratio)) ? null : range || "wider than the lengths run",
  };
}
