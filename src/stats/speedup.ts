/** What a gap is worth: how long the reference must train, with its own full decay, to end where the candidate does. */

import { worseSign } from "../core/metric";
import type { Results, Run } from "../core/results";
import { runsById } from "../core/scales";
import { labelTask, metricOf } from "../core/tasks";
import { scoreOf } from "./divergence";
import { mean, median } from "./moments";
import { interval, pairedT } from "./t-test";
import type { Figures, Ratio, Speedup } from "./types";
import { metricLabel } from "./words/metric";
import { figure, list } from "./words/numbers";

/** The reference at one length. `harms` is how much worse each seed ends than at the planned length. */
interface Length {
  factor: number;
  runs: Run[];
  harms: number[];
}

type Cost = (run: Run) => number;

const work: Cost = ({ costs, val }) => costs.tokens ?? val.steps.at(-1) ?? Number.NaN;
/** Our trainer's time is for training steps only. It is unknown for a run that shared its GPU. */
const time: Cost = ({ costs: { wallSeconds, tokens = Number.NaN, tokensPerSecond = Number.NaN } }) =>
  wallSeconds ?? tokens / tokensPerSecond;

/** Null without a tested gap, or until the reference has finished at another length. */
export function findSpeedup(results: Results, figures: Figures): Speedup | null {
  const { gap, ci90 } = figures;
  const lengths = lengthsOf(results, figures.reference);
  if (gap === null || ci90 === null || lengths.length < 2) return null;
  const sign = worseSign(figures);
  const curve = lengths.map(({ harms }) => mean(harms));
  const place = locate(curve, sign * gap);

  // The gap's error and the curve's are added as if independent.
  const errors = lengths.map(({ harms }) => errorOf(harms));
  const curveError = along(errors, place);
  const [best, worst] = ci90
    .map((end) => sign * (gap + Math.sign(end - gap) * Math.hypot(end - gap, curveError)))
    .sort((a, b) => a - b)
    .map((harm) => locate(curve, harm)) as [number, number];

  const used = new Set(figures.runs.candidate.map(({ label }) => label));
  const own = results.runs.filter(({ arm, label }) => arm === figures.candidate && used.has(label));
  const ratioOf = (cost: Cost): Ratio | null => {
    const typical = (runs: Run[]): number => median(runs.map(cost).filter((value) => value > 0));
    const logs = lengths.map(({ runs }) => Math.log(typical(runs)));
    const at = (position: number): number => typical(own) / Math.exp(along(logs, position));
    if (![place, best, worst].every((position) => Number.isFinite(at(position)))) return null;
    // Timings have noise of their own, which can even make a longer run the quicker.
    const noiseOf = (runs: Run[]): number =>
      errorOf(
        runs
          .map(cost)
          .filter((value) => value > 0)
          .map(Math.log),
      );
    const noise = Math.hypot(
      noiseOf(own),
      along(
        lengths.map(({ runs }) => noiseOf(runs)),
        place,
      ),
    );
    const reach = [0, ...[best, worst].map((end) => Math.log(at(end) / at(place)))];
    const end = (sign: number, by: number): number => at(place) * Math.exp(sign * Math.hypot(by, noise));
    return {
      ratio: at(place),
      ci90: [
        best === Infinity ? null : end(-1, Math.min(...reach)),
        worst === -Infinity ? null : end(1, Math.max(...reach)),
      ],
    };
  };
  const tokens = ratioOf(work);
  if (!tokens) return null;
  const devices = new Set(
    [...own, ...lengths.flatMap(({ runs }) => runs)].map((run) => run.environment.device),
  );
  const bound = Number.isFinite(place) ? null : place > 0 ? "at most" : "at least";
  const unit = own[0]?.costs.tokens ? "tokens" : "steps";
  const ratios = { tokens, unit, time: devices.size === 1 ? ratioOf(time) : null, bound } as const;
  return {
    ...ratios,
    sentence: describeSpeedup(ratios, figures, lengths) + describeLost(results, figures.reference),
  };
}

/** The runs at other lengths that the ratio is without. */
function describeLost(results: Results, arm: string): string {
  const { plan, failures } = results;
  const ids = plan.arms.find(({ name }) => name === arm)?.lengths?.flatMap((length) => length.ids) ?? [];
  const byId = runsById(results);
  const lost = plan.tasks
    .filter(({ id }) => ids.includes(id))
    .flatMap((task) => {
      const run = byId.get(task.id);
      if (run) return scoreOf(run, metricOf(plan)) === null ? `${run.label} (diverged)` : [];
      return `${labelTask(task)} (${failures.find(({ id }) => id === task.id)?.status ?? "not run"})`;
    });
  return lost.length > 0 ? ` It is without ${list(lost)}, and may be off for that.` : "";
}

/** Half of the 90% interval of their mean. */
function errorOf(values: number[]): number {
  return new Set(values).size > 1 ? interval(pairedT(values), 0.9)[1] - mean(values) : 0;
}

/** By rising length. A length counts when it has a healthy run on a seed that the planned length has too. */
function lengthsOf(results: Results, arm: string): Length[] {
  const metric = metricOf(results.plan);
  const planned = results.runs.filter((run) => run.arm === arm && run.role === "seed");
  const scores = new Map(planned.map((run) => [run.pairKey, scoreOf(run, metric)]));
  const others = results.plan.arms.find(({ name }) => name === arm)?.lengths ?? [];
  const byId = runsById(results);
  const harmOf = (run: Run): number =>
    worseSign(metric) * ((scoreOf(run, metric) ?? Number.NaN) - (scores.get(run.pairKey) ?? Number.NaN));
  return [
    { factor: 1, runs: planned },
    ...others.map(({ factor, ids }) => ({ factor, runs: ids.flatMap((id) => byId.get(id) ?? []) })),
  ]
    .flatMap(({ factor, runs: all }) => {
      const runs = all.filter((run) => !Number.isNaN(harmOf(run)));
      return runs.length > 0 ? { factor, runs, harms: runs.map(harmOf) } : [];
    })
    .sort((a, b) => a.factor - b.factor);
}

/** The fractional index at which a falling curve first gets down to `level`; infinite beyond either end. */
function locate(curve: number[], level: number): number {
  const index = curve.findIndex((value) => value <= level);
  if (index < 0) return Infinity;
  const [above, below] = [curve[index - 1], curve[index] as number];
  if (above === undefined) return below === level ? 0 : -Infinity;
  return index - (level - below) / (above - below);
}

/** The value at a fractional index, or at the nearest end. */
function along(values: number[], position: number): number {
  const at = Math.min(Math.max(position, 0), values.length - 1);
  const [before, after] = [values[Math.floor(at)], values[Math.ceil(at)]] as [number, number];
  return before + (after - before) * (at % 1);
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

function describeSpeedup(
  { tokens, unit, time, bound }: Omit<Speedup, "sentence">,
  figures: Figures,
  lengths: Length[],
): string {
  const { candidate, reference, metric } = figures;
  const times = (ratio: Ratio, cost: string): string => {
    const { size, range } = describeRatio(ratio, bound);
    return `${size} times the ${cost}${range ? ` (90% interval: ${range})` : ""}`;
  };
  const span = `${figure(lengths[0]?.factor ?? 1)} to ${figure(lengths.at(-1)?.factor ?? 1)} times its length`;
  const side = bound === "at most" ? "better" : "worse";
  return (
    `${candidate} reaches the same ${metricLabel(metric)} as ${reference} with ${times(tokens, unit)}${time ? ` and ${times(time, "time")}` : ""}. ` +
    (bound
      ? `That is only a bound: it ends ${side} than ${reference} does at any of ${span}.`
      : `That is read from runs of ${reference} at ${span}${unit === "tokens" ? ", each with its own full decay" : ""}.`)
  );
}
