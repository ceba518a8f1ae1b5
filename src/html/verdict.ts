import { describeAnswer, describeStopping, gapFigures, runsUsed } from "../plots/comparison";
import { type Cost, memoryCost, speedCost } from "../plots/costs";
import { warningsOf } from "../plots/ranking";
import { namedAt } from "../plots/text";
import type { Comparison, Interval, Savings } from "../stats/types";
import { describeMeasure, withUnit } from "../stats/words/metric";
import { count, figure } from "../stats/words/numbers";
import { needsSeeds } from "../verdict/details";
import { type Content, type Html, html } from "./template";

export interface VerdictOptions {
  savings?: Savings;
  /** Which implementation each side ran on, as a sentence. */
  implementation?: string;
  /** False where the page has given the warnings already. Default: true. */
  warn?: boolean;
}

export function renderWarnings(warnings: string[]): Content {
  const items = [...new Set(warnings)].map((warning) => html`<li>${warning}</li>`);
  return items.length > 0 && html`<ul class="ys-warnings">${items}</ul>`;
}

/** The answer to "is it no worse?" as a badge, and what else there is to know of it. */
export function renderAnswer(comparison: Comparison): Html {
  const [answer, ...marks] = describeAnswer(comparison);
  return html`<span class="ys-badge ys-${answer}">${answer}</span> <span class="ys-note">${marks.join(", ")}</span>`;
}

/** The runs behind an answer, and how the study stopped or what an undecided one would take. */
export function seedsNote(comparison: Comparison): string | null {
  const { seedsNeeded, seedsIfEqual, ci90 } = comparison;
  const fewer = seedsIfEqual && seedsIfEqual !== seedsNeeded ? `${seedsIfEqual} to ` : "";
  const more =
    needsSeeds(comparison) && seedsNeeded ? `; needs about ${fewer}${count(seedsNeeded, "seed")}` : "";
  const used = describeStopping(comparison) ?? (ci90 && runsUsed(comparison));
  return used && used + more;
}

function tile(name: string, fact: Cost | null, lack: string): Html {
  const value = fact ? html`<b>${fact.value}</b>` : html`<b class="ys-absent">–</b>`;
  return html`<div><dt>${name}</dt><dd>${value}</dd><dd class="ys-note">${fact?.note ?? lack}</dd></div>`;
}

function renderTiles(comparison: Comparison, savings: Savings | undefined): Html {
  const { seedNoise, reference } = comparison;
  const figures = gapFigures(comparison);
  const gap = figures && {
    value: withUnit(figures.gap, comparison),
    note: figures.interval ? `90% interval ${figures.interval}` : "no interval",
  };
  const noise =
    seedNoise === null
      ? null
      : { value: withUnit(figure(seedNoise, 2), comparison), note: `SD of ${reference} over seeds` };
  const costs = savings && [
    tile("Memory", memoryCost(savings), "not measured"),
    tile("Speed", speedCost(savings), "not measured on one device"),
  ];
  return html`<dl class="ys-facts">${tile("Gap", gap, "see below")}${tile("Seed noise", noise, `needs two healthy runs of ${reference}`)}${costs}</dl>
    ${renderGapScale(comparison)}`;
}

/** A comparison as a card: the answer, its sentence, the figures that it rests on, and its warnings. */
export function renderVerdict(comparison: Comparison, options: VerdictOptions = {}): Html {
  const { answer, verdict, candidate, reference, subject, headline, reason, details, gap, better } =
    comparison;
  const { savings, implementation, warn = true } = options;
  const basis = [gap !== null && runsUsed(comparison), describeMeasure(comparison), `${better} is better`];
  const sentences = [
    !headline.includes(reason) && reason,
    ...details,
    savings?.memory,
    savings?.speed,
    implementation,
  ].filter(Boolean);
  return html`<article class="ys-verdict ys-${answer}">
    <p class="ys-subject"><span>Is <b>${candidate}</b> no worse than <b>${reference}</b>${namedAt("", comparison)}?</span> ${renderAnswer(comparison)}</p>
    <p class="ys-headline">${headline}</p>
    <p class="ys-note">${subject && html`Compared: ${subject}.<br>`}${basis.filter(Boolean).join(" · ")}</p>
    ${verdict !== "diverged" && (gap !== null || savings) && renderTiles(comparison, savings)}
    ${warn && renderWarnings(warningsOf({ comparison, savings, gap }).filter((warning) => !headline.includes(warning)))}
    <ul class="ys-details">${sentences.map((sentence) => html`<li>${sentence}</li>`)}</ul>
  </article>`;
}

/** The verdict at a glance: the gap's intervals and the seed noise on one axis, across the margin. */
function renderGapScale({ gap, ci90, ci95, margin, seedNoise, better }: Comparison): Content {
  if (gap === null || !ci90 || !ci95) return null;
  const reach = 1.08 * Math.max(margin, seedNoise ?? 0, ...ci95.map(Math.abs));
  if (reach === 0) return null;
  const percent = (size: number): string => `${((50 * size) / reach).toFixed(2)}%`;
  const mark = (name: string, [low, high]: Interval): Content =>
    html`<i class="ys-${name}" style="left:${percent(reach + low)};width:${percent(high - low)}"></i>`;
  const key = (name: string, text: string): Content => html`<span><i class="ys-${name}"></i>${text}</span> `;
  const [left, right] = better === "lower" ? ["better", "worse"] : ["worse", "better"];
  // Hidden from screen readers, as the figures above it say the same.
  return html`<div class="ys-scale" aria-hidden="true">
    <div class="ys-axis"><span>${left}</span><div>
      ${mark("margin", [-margin, margin])}${mark("zero", [0, 0])}
      ${seedNoise !== null && mark("noise", [-seedNoise, seedNoise])}
      ${mark("ci95", ci95)}${mark("ci90", ci90)}${mark("gap", [gap, gap])}
    </div><span>${right}</span></div>
    <p class="ys-key">${key("ci90", "gap, with 90% and 95% intervals")}
      ${key("margin", `margin ±${figure(margin)}`)}${seedNoise !== null && key("noise", "±1 seed noise")}</p>
  </div>`;
}
