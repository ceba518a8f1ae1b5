import { mean } from "d3-array";
import type { Figure, TextTable } from "../core/figure";
import { type Metric, worseSign } from "../core/metric";
import type { Search } from "../core/plan";
import { atMetric, marginOf, type Results } from "../core/results";
import { atScale, runsById } from "../core/scales";
import { endedValues } from "../core/tasks";
import { median } from "../stats/moments";
import { summarizeTuning } from "../stats/tuning";
import type { Tuning } from "../stats/types";
import { metricLabel } from "../stats/words/metric";
import { distinct, figure, list, namedAt } from "../stats/words/numbers";
import { axis, logAxis, paddedRange, valueAxis } from "./axes";
import { armStyle } from "./colours";
import { dot, edgeDot, emptyFigure, line, plot, textTable } from "./marks";
import { checkName, type MetricOption, type ScaleOption } from "./missing";

export interface TuningOptions extends ScaleOption, MetricOption {
  /** The tuned setting, such as `"lr"`. Default: the first. */
  setting?: string;
}

const NO_TUNING = "The study tunes nothing.";

/** A learning rate that is off by a factor of 2 can cost 20 margins. A small result gets half its size at most. */
const MARGINS_SHOWN = 30;

/**
 * Each arm's result against a tuned setting: where its best value lies, and how wide the good range is.
 * @example show(plotTuning(results, { setting: "lr" }))
 */
export function plotTuning(all: Results, options: TuningOptions = {}): Figure {
  const results = atMetric(atScale(all, options.scale), options.metric);
  const { plan, tunedBy } = results;
  const [metric] = plan.metrics;
  // A search holds the results of the first metric alone, by which it chose its best.
  const runs = runsById(results);
  const scored = (tried: Search["tried"][number]) =>
    tunedBy && tried.result !== null
      ? { ...tried, result: mean(tried.ids, (id) => runs.get(id)?.val.values.at(-1)) ?? null }
      : tried;
  const every = plan.arms.flatMap(({ name: arm, tuning = [] }) =>
    tuning.map((search) => ({ ...search, arm, tried: search.tried.map(scored) })),
  );
  const settings = distinct(every.map(({ setting }) => setting));
  const { setting = settings[0] } = options;
  if (setting === undefined) return emptyFigure("The result against a tuned setting", NO_TUNING);
  checkName("tuned setting", setting, settings);
  const name = metricLabel(metric.name);
  const title = namedAt(`Each arm's ${name} against ${setting}`, plan.arms[0]);
  const searches = every.filter((search) => search.setting === setting);
  const done = searches.flatMap(endedValues);
  if (done.length === 0) return emptyFigure(title, `No value of ${setting} has a result yet.`);

  const logarithmic = done.every(({ value }) => value > 0);
  const finals = done.flatMap(({ result }) => result ?? []);
  const range = rangeNearBest(searches, metric, marginOf(results));
  return plot({
    title,
    caption: [
      `Each point is the final ${name} on seeds that the verdict does not use; ${metric.better} is better, and a ring marks the best${tunedBy ? ` by ${metricLabel(tunedBy)}` : ""}.`,
      done.some(({ diverged }) => diverged) && "A cross on the upper edge marks a value that diverged.",
      range && "Far worse results lie beyond the axis.",
    ],
    marks: searches.map(({ arm, tried, best }) => {
      const y = ({ result, diverged }: Search["tried"][number]) => (diverged ? null : result);
      const look = { ...armStyle(results, arm), x: "value" } as const;
      const bests = tried.filter(({ value }) => value === best);
      const lost = tried.filter(({ diverged }) => diverged);
      return [
        line(tried, { ...look, y, dots: 8, tip: "%{x:.3~g}: %{y:.5~g}" }),
        dot(bests, { ...look, y, symbol: "circle-open", size: 20, plotly: { cliponaxis: false } }),
        edgeDot(lost, { ...look, symbol: "x", size: 12, tip: "diverged at %{x:.3~g}" }),
      ];
    }),
    xaxis: logarithmic ? { ...logAxis(`${setting} (log scale)`), exponentformat: "none" } : axis(setting),
    yaxis: valueAxis(metric, finals, range && { range }),
    rows: searches.flatMap(({ arm, tried, best }) =>
      tried.map(({ value, result, diverged }) => {
        return { arm, [setting]: value, [metric.name]: result, diverged, best: value === best };
      }),
    ),
  });
}

/** A few bad results would flatten the rest. This keeps every arm's best, and half of all results or more. */
function rangeNearBest(searches: Search[], metric: Metric, margin: number): [number, number] | undefined {
  const sign = worseSign(metric);
  const scores = searches
    .map(({ tried }) => tried.flatMap(({ result }) => (result === null ? [] : sign * result)))
    .filter(({ length }) => length > 0);
  if (scores.length === 0) return undefined;
  const bests = scores.map((own) => Math.min(...own));
  const low = Math.min(...bests);
  const room = Math.min(MARGINS_SHOWN * margin, Math.abs(low) / 2);
  const high = Math.max(Math.max(...bests) + room, median(scores.flat()));
  if (Math.max(...scores.flat()) - low <= 2 * (high - low)) return undefined;
  return paddedRange([sign * low, sign * high], 0.08);
}

/**
 * Each search's best value, how wide the good range around it is, and what the search used.
 * @example show(tuningTable(results))
 */
export function tuningTable(results: Results): TextTable {
  const rows = summarizeTuning(results).map((search) => {
    const { setting, best, budget, atEdge, withinNoise, diverged } = search;
    const tried = search.results.filter((result) => result !== null).length + diverged.length;
    const notes = [
      best !== null && atEdge && "at an edge",
      withinNoise && "within noise of a neighbour",
      diverged.length > 0 && `diverged at ${list(diverged.map((value) => figure(value)))}`,
    ];
    return {
      arm: namedAt(search.arm, search),
      best: `${setting} ${best === null ? "not found" : figure(best)}`,
      "good range": goodRange(search, marginOf(results)),
      "values tried": `${tried} of ${budget}`,
      note: notes.filter(Boolean).join("; "),
    };
  });
  const caption =
    "The good range holds the neighbouring values whose result is within the margin of the best.";
  return textTable("What each search found", [rows.length > 0 ? caption : NO_TUNING], rows);
}

function goodRange({ tried, results, best }: Tuning, margin: number): string | null {
  const at = tried.indexOf(best ?? Number.NaN);
  const top = results[at];
  if (top == null) return null;
  const isGood = (place: number) => Math.abs((results[place] ?? Infinity) - top) <= margin;
  let [low, high] = [at, at];
  while (isGood(low - 1)) low--;
  while (isGood(high + 1)) high++;
  return low === high ? "the best alone" : [low, high].map((end) => figure(tried[end] ?? 0)).join(" to ");
}
