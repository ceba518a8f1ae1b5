import type { Figure } from "../core/figure";
import { axis, rowAxis } from "../plots/axes";
import { compact, emptyFigure, type Mark, plot } from "../plots/marks";
import { escapeLabel } from "../plots/text";
import { distinct, figure, percent } from "../stats/words/numbers";
import type { Diff } from "./decision";
import type { Reading } from "./readings";

const MOST_ROWS = 60;
const PARTS = ["gradient", "update"] as const;

/** Both are logarithmic. The first turns from blue to red where a tensor departs. */
const SCALES = {
  rounding: {
    value: ({ level }: Reading) => level,
    caption: "A column is a step. Blue is within rounding, and red beyond it.",
    ticks: { "-2": "0.01×", 0: "limit", 2: "100×", 4: "10⁴×" },
    colours: [
      [0, "#f4f7fa"],
      [1 / 3, "#7fa8cc"],
      [1 / 3, "#f6b26b"],
      [2 / 3, "#d6452b"],
      [1, "#67000d"],
    ],
  },
  size: {
    value: ({ share }: Reading) => share,
    caption:
      "A column is a step. The colour is the distance as a share of the reference's gradient or update.",
    ticks: { "-4": "0.01%", "-2": "1%", 0: "100%" },
    colours: [
      [0, "#f4f7fa"],
      [0.5, "#f9d98c"],
      [1, "#a50f15"],
    ],
  },
};

const describe = ({ tensor, times, share }: Reading): string =>
  `${escapeLabel(tensor)}<br>${figure(times, 2)} times rounding (${percent(share)})`;

/**
 * How far each tensor's gradient and update is from the reference's, at each step: against the most that
 * `rounding` allows, or against its own `size`.
 * @example plotDiff(await diff({ base: "main", command: "python train.py" }))
 */
export function plotDiff(
  result: Diff,
  { against = "rounding" }: { against?: keyof typeof SCALES } = {},
): Figure {
  const title = "Distance from the reference, by tensor and step";
  const readings = result.readings.filter(({ part }) => part !== "weights");
  if (readings.length === 0) return emptyFigure(title, "No step could be compared.");
  const { value, caption, ticks, colours } = SCALES[against];
  const all = distinct(readings.map(({ tensor }) => tensor));
  const farthest = readings.toSorted((a, b) => value(b) - value(a) || 0).map(({ tensor }) => tensor);
  const wanted = distinct([...(result.first?.tensors.slice(0, MOST_ROWS / 2) ?? []), ...farthest]);
  const shown = wanted.filter((name) => all.includes(name)).slice(0, MOST_ROWS);
  const names = all.filter((name) => shown.includes(name));
  const powers = Object.keys(ticks).map(Number);
  const [zmin, zmax] = [Math.min(...powers), Math.max(...powers)];
  const marks = PARTS.map((part, panel) => {
    const cells = readings.filter((one) => one.part === part && names.includes(one.tensor));
    return {
      type: "heatmap",
      xaxis: panel === 0 ? "x" : "x2",
      x: cells.map(({ step }) => step),
      y: cells.map(({ tensor }) => names.indexOf(tensor)),
      z: cells.map((one) => compact(Math.min(zmax, Math.max(zmin, Math.log10(value(one)))))),
      text: cells.map(describe),
      hovertemplate: `%{text}<br>${part} at step %{x}<extra></extra>`,
      ...{ zmin, zmax, colorscale: colours, xgap: 1, ygap: 1, showscale: panel === 0 },
      colorbar: {
        orientation: "h",
        y: 1,
        thickness: 10,
        outlinewidth: 0,
        tickangle: 0,
        tickvals: powers,
        ticktext: Object.values(ticks),
      },
    } as Mark;
  });
  const steps = (part: string, domain: [number, number]) =>
    axis(part, { title: { text: part, standoff: 24 }, domain, showgrid: false, tickformat: "d" });
  return plot({
    title,
    caption: [
      caption,
      readings.some(({ step }) => step > result.steps) &&
        `The steps after ${result.steps} start again from the first weights, in fp32.`,
      all.length > names.length && `These are the ${names.length} farthest of ${all.length} tensors.`,
    ],
    marks,
    xaxis: steps("gradient", [0, 0.52]),
    xaxis2: steps("update", [0.56, 1]),
    yaxis: { ...rowAxis(names), tickfont: { size: 10 } },
    margin: { l: 10, r: 24, t: 60, b: 50 },
    height: 110 + 14 * Math.max(names.length, 8),
    rows: readings.map(({ level, hidden, share, times, ...place }) => ({
      ...place,
      share,
      times_rounding: times,
    })),
  });
}
