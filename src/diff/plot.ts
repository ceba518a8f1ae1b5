import type { Figure } from "../core/figure";
import { axis, rowAxis } from "../plots/axes";
import { compact, emptyFigure, escapeLabel, type Mark, plot } from "../plots/marks";
import { distinct, figure, percent } from "../stats/words/numbers";
import type { Diff } from "./decision";
import type { Reading } from "./readings";

const MOST_ROWS = 60;
const PARTS = ["gradient", "update"] as const;

/** Both are logarithmic, with a colour for each tick. The first jumps from blue to red where a tensor departs. */
const SCALES = {
  rounding: {
    field: "level",
    caption: "Blue is within rounding, and red beyond it.",
    powers: [-2, 0, 2, 4],
    ticktext: ["0.01×", "limit", "100×", "10⁴×"],
    colours: [["#f4f7fa"], ["#7fa8cc", "#f6b26b"], ["#d6452b"], ["#67000d"]],
  },
  size: {
    field: "share",
    caption: "The colour is the distance as a share of the reference's gradient or update.",
    powers: [-4, -2, 0],
    ticktext: ["0.01%", "1%", "100%"],
    colours: [["#f4f7fa"], ["#f9d98c"], ["#a50f15"]],
  },
} as const;
const COLOUR_BAR = { orientation: "h", y: 1, thickness: 10, outlinewidth: 0, tickangle: 0 };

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
  const { field, caption, powers, ticktext, colours } = SCALES[against];
  const all = distinct(readings.map(({ tensor }) => tensor));
  const farthest = readings.toSorted((a, b) => b[field] - a[field] || 0).map(({ tensor }) => tensor);
  const wanted = distinct([...(result.first?.tensors.slice(0, MOST_ROWS / 2) ?? []), ...farthest]);
  const shown = wanted.filter((name) => all.includes(name)).slice(0, MOST_ROWS);
  const names = all.filter((name) => shown.includes(name));
  const colorscale = colours.flatMap((all, tick) => all.map((one) => [tick / (colours.length - 1), one]));
  const [zmin, zmax] = [Math.min(...powers), Math.max(...powers)];
  const marks = PARTS.map((part, panel) => {
    const cells = readings.filter((one) => one.part === part && names.includes(one.tensor));
    return {
      type: "heatmap",
      xaxis: panel === 0 ? "x" : "x2",
      x: cells.map(({ step }) => step),
      y: cells.map(({ tensor }) => names.indexOf(tensor)),
      z: cells.map((one) => compact(Math.min(zmax, Math.max(zmin, Math.log10(one[field]))))),
      text: cells.map(describe),
      hovertemplate: `%{text}<br>${part} at step %{x}<extra></extra>`,
      ...{ zmin, zmax, colorscale, xgap: 1, ygap: 1, showscale: panel === 0 },
      colorbar: { ...COLOUR_BAR, tickvals: [...powers], ticktext: [...ticktext] },
    } as Mark;
  });
  const steps = (part: string, domain: [number, number]) =>
    axis(part, { title: { text: part, standoff: 24 }, domain, showgrid: false, tickformat: "d" });
  return plot({
    title,
    caption: [
      `A column is a step. ${caption}`,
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
