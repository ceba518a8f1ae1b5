import { type Cost, SAVED } from "../plots/costs";
import type { Comparison, Interval, Tradeoff } from "../stats/types";
import { describeDirection, describeMeasure, runsUsed, withUnit } from "../stats/words/metric";
import { count, figure, namedAt } from "../stats/words/numbers";
import { describeAnswer, describeStopping, gapFigures, warningsOf } from "../verdict/brief";
import { needsSeeds } from "../verdict/details";
import { type Content, type Html, html } from "./template";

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
  return html`<div>${name}<b>${fact?.value ?? "–"}</b><small>${fact?.note ?? lack}</small></div>`;
}

function renderTiles(comparison: Tradeoff): Html {
  const { seedNoise, reference, savings } = comparison;
  const fact = (size: string, note: string) => ({ value: withUnit(size, comparison), note });
  const figures = gapFigures(comparison);
  const gap =
    figures && fact(figures.gap, figures.interval ? `90% interval ${figures.interval}` : "no interval");
  const noise = seedNoise === null ? null : fact(figure(seedNoise, 2), `SD of ${reference} over seeds`);
  const tiles = [
    tile("Gap", gap, "see below"),
    tile("Seed noise", noise, `needs two healthy runs of ${reference}`),
    savings && SAVED.map(({ name, of, lack }) => tile(name, of(comparison), lack)),
  ];
  return html`<div class="ys-facts">${tiles}</div>${renderGapScale(comparison)}`;
}

/**
 * A comparison as a card: the answer, its sentence, the figures that it rests on, and its warnings, unless the page
 * has given them already. `implementation` says what each side ran on.
 */
export function renderVerdict(comparison: Tradeoff, { implementation = "", warn = true } = {}): Html {
  const { answer, verdict, candidate, reference, subject, headline, reason, details, gap, savings } =
    comparison;
  const basis = [
    gap !== null && runsUsed(comparison),
    describeMeasure(comparison),
    describeDirection(comparison),
  ];
  const sentences = [!headline.includes(reason) && reason, ...details, savings?.memory, savings?.speed];
  return html`<article class="ys-verdict ys-${answer}">
    <p class="ys-subject">Is <b>${candidate}</b> no worse than <b>${reference}</b>${namedAt("", comparison)}? ${renderAnswer(comparison)}</p>
    <p class="ys-headline">${headline}</p>
    <p class="ys-note">${subject && html`Compared: ${subject}.<br>`}${basis.filter(Boolean).join(" · ")}</p>
    ${verdict !== "diverged" && (gap !== null || savings) && renderTiles(comparison)}
    ${warn && renderWarnings(warningsOf(comparison).filter((warning) => !headline.includes(warning)))}
    <ul class="ys-details">${[...sentences, implementation].map((one) => one && html`<li>${one}</li>`)}</ul>
  </article>`;
}

/** On a scale that is 40 high. */
type Bar = [top: number, height: number, fill: string];
const BARS = {
  margin: [0, 40, "#8884"],
  noise: [29, 5, "#a5a5a5"],
  ci95: [13, 2, "var(--tone)"],
  ci90: [11, 6, "var(--tone)"],
} satisfies Record<string, Bar>;

/** The verdict at a glance: the gap's intervals and the seed noise on one axis, across the margin. */
function renderGapScale({ gap, ci90, ci95, margin, seedNoise, better, assumed }: Comparison): Content {
  if (assumed || gap === null || !ci90 || !ci95) return null;
  const reach = 1.08 * Math.max(margin, seedNoise ?? 0, ...ci95.map(Math.abs));
  if (reach === 0) return null;
  const percent = (size: number): string => `${((50 * size) / reach).toFixed(2)}%`;
  const bar = ([y, height, fill]: Bar, [low, high]: Interval): Html =>
    html`<rect x="${percent(reach + low)}" width="${percent(high - low)}" y="${y}" height="${height}" fill="${fill}"/>`;
  const key = ([, height, fill]: Bar, text: string): Html =>
    html`<small><svg width="18" height="${Math.min(height, 10)}" style="background:${fill}"></svg> ${text}</small>`;
  const [left, right] = better === "lower" ? ["better", "worse"] : ["worse", "better"];
  // Hidden from screen readers, as the figures above it say the same.
  return html`<div aria-hidden="true">
    <div class="ys-scale"><small>${left}</small><svg width="0" height="40" style="flex:1;height:40px;border-bottom:var(--line)">
      ${bar(BARS.margin, [-margin, margin])}<line x1="50%" x2="50%" y2="40" stroke="#888"/>
      ${seedNoise !== null && bar(BARS.noise, [-seedNoise, seedNoise])}${bar(BARS.ci95, ci95)}${bar(BARS.ci90, ci90)}
      <circle cx="${percent(reach + gap)}" cy="14" r="5.5" fill="#fff" stroke="var(--tone)" stroke-width="3"/>
    </svg><small>${right}</small></div>
    <div class="ys-scale">${key(BARS.ci90, "gap, with 90% and 95% intervals")}
      ${key(BARS.margin, `margin ±${figure(margin)}`)}${seedNoise !== null && key(BARS.noise, "±1 seed noise")}</div>
  </div>`;
}
