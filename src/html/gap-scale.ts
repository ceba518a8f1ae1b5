import type { Comparison, Interval } from "../stats/types";
import { figure } from "../stats/words/numbers";
import { type Content, html } from "./template";

/** The verdict at a glance: the gap's intervals and the seed noise on one axis, across the margin. */
export function renderGapScale({ gap, ci90, ci95, margin, seedNoise }: Comparison): Content {
  if (gap === null || !ci90 || !ci95) return null;
  const reach = 1.08 * Math.max(margin, seedNoise ?? 0, ...ci95.map(Math.abs));
  if (reach === 0) return null;
  const percent = (nats: number): string => `${((50 * nats) / reach).toFixed(2)}%`;
  const mark = (name: string, [low, high]: Interval): Content =>
    html`<i class="ys-${name}" style="left:${percent(reach + low)};width:${percent(high - low)}"></i>`;
  const key = (name: string, text: string): Content => html`<span><i class="ys-${name}"></i>${text}</span> `;
  // Hidden from screen readers, as the figures above it say the same.
  return html`<div class="ys-scale" aria-hidden="true">
    <div class="ys-axis"><span>better</span><div>
      ${mark("margin", [-margin, margin])}${mark("zero", [0, 0])}
      ${seedNoise !== null && mark("noise", [-seedNoise, seedNoise])}
      ${mark("ci95", ci95)}${mark("ci90", ci90)}${mark("gap", [gap, gap])}
    </div><span>worse</span></div>
    <p class="ys-key">${key("ci90", "gap, with 90% and 95% intervals")}
      ${key("margin", `margin ±${figure(margin)}`)}${seedNoise !== null && key("noise", "±1 seed noise")}</p>
  </div>`;
}
