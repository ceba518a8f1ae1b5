/** The training loss of a launch so far, as SVG: with no script, an output can be redrawn often and not flicker. */

import { styleAt } from "../plots/colours";
import { thinRows } from "../plots/thin";
import { figure, whole } from "../stats/words/numbers";
import { type Content, html } from "./template";

const MOST_RUNS = 8;
const MOST_POINTS = 200;
const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [720, 220, 50, 530, 22, 195];

interface Curve {
  colour: string;
  points: { step: number; loss: number }[];
}

export class LossCurves {
  private readonly curves = new Map<string, Curve>();
  private running = new Set<string>();
  private started = 0;

  /** Takes the runs under way. Finished ones stay, paler, until newer ones need their place. */
  add(active: { task: string; step: number; loss: number | null }[]): void {
    this.running = new Set(active.map(({ task }) => task));
    for (const { task, step, loss } of active) {
      if (loss === null || !Number.isFinite(loss)) continue;
      const curve = this.curves.get(task) ?? { colour: styleAt(this.started++ % 6).colour, points: [] };
      this.curves.set(task, curve);
      // A run that starts again from a checkpoint goes over its steps anew.
      const points = [...curve.points.filter((point) => point.step < step), { step, loss }];
      curve.points =
        points.length > 2 * MOST_POINTS ? thinRows(points, ({ loss }) => loss, MOST_POINTS) : points;
    }
    for (const task of this.curves.keys()) {
      if (this.curves.size > MOST_RUNS && !this.running.has(task)) this.curves.delete(task);
    }
  }

  render(): Content {
    const curves = [...this.curves].slice(-MOST_RUNS);
    const points = curves.flatMap(([, curve]) => curve.points);
    if (points.length === 0) return null;
    const losses = points.map(({ loss }) => loss);
    const low = Math.min(...losses);
    // A run that diverges leaves by the top, so as not to flatten the rest.
    const starts = curves.map(([, curve]) => Math.max(...curve.points.slice(0, 3).map(({ loss }) => loss)));
    const first = Math.min(...starts);
    const high = Math.min(Math.max(...losses), first + Math.max(first - low, Math.abs(first) / 4));
    const last = Math.max(1, ...points.map(({ step }) => step));
    const x = (step: number) => (LEFT + ((RIGHT - LEFT) * step) / last).toFixed(1);
    const y = (loss: number) =>
      (BOTTOM - (BOTTOM - TOP) * Math.min(1.05, (loss - low) / (high - low || 1))).toFixed(1);

    const grid = (high > low ? [low, (low + high) / 2, high] : [low]).map(
      (loss) =>
        html`<path d="M${LEFT} ${y(loss)}H${RIGHT}" stroke="#8884"/><text x="${LEFT - 6}" y="${y(loss)}" dy="4" text-anchor="end">${figure(loss)}</text>`,
    );
    const lines = curves.map(([task, { colour, points }], place) => {
      const path = points.map(({ step, loss }) => `${x(step)},${y(loss)}`);
      const row = TOP + 18 * place;
      return html`<g opacity="${this.running.size === 0 || this.running.has(task) ? 1 : 0.45}" stroke-width="2" stroke-linecap="round"><polyline points="${[path[0], ...path].join(" ")}" fill="none" stroke="${colour}"/><path d="M${RIGHT + 14} ${row}h14" stroke="${colour}"/><text x="${RIGHT + 34}" y="${row + 4}">${task}</text></g>`;
    });
    return html`<svg role="img" aria-label="Training loss so far" viewBox="0 0 ${WIDTH} ${HEIGHT}" width="${WIDTH}" font-size="12" fill="currentColor" style="display:block;max-width:100%;height:auto">
      <text x="${LEFT}" y="11">training loss</text>${grid}${lines}
      <text x="${LEFT}" y="${BOTTOM + 18}">0</text><text x="${RIGHT}" y="${BOTTOM + 18}" text-anchor="end">step ${whole(last)}</text></svg>`;
  }
}
