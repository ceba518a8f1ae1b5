import type { Change, Comparison, Interval, Savings } from "../stats/types";
import { count, figure, signed, span, whole } from "../stats/words/numbers";
import { type Content, type Html, html } from "./template";

export interface VerdictOptions {
  savings?: Savings;
  /** Which implementation each side ran on, as a sentence. */
  implementation?: string;
  /** `lead` and `brief` fold the reasoning away; `brief` is also smaller. Default: `full`. */
  style?: "lead" | "brief" | "full";
}

export function renderWarnings(warnings: string[]): Content {
  const items = [...new Set(warnings)].map((warning) => html`<li>${warning}</li>`);
  return items.length > 0 && html`<ul class="ys-warnings">${items}</ul>`;
}

function fact(name: string, value: string | null, unit: string, note: Content): Html {
  const figure = value === null ? html`<b class="ys-absent">–</b>` : html`<b>${value}</b> ${unit}`;
  return html`<div><dt>${name}</dt><dd>${figure}</dd><dd class="ys-note">${note}</dd></div>`;
}

/** What an inconclusive study would take. The full sentence is among the details. */
function seedsNote({ verdict, seedsNeeded, seedsNeededRange: range }: Comparison): Content {
  if (verdict !== "inconclusive" || seedsNeeded === null) return null;
  const rough = range && ` (perhaps ${range.map(whole).join(" to ")})`;
  return html`<p class="ys-reason">Seeds per arm to show equivalence, if the true gap is zero: about ${whole(seedsNeeded)}${rough}.</p>`;
}

function gapFact({ gap, ci90 }: Comparison): Html {
  return fact(
    "Loss gap",
    gap === null ? null : signed(gap),
    "nats",
    ci90 ? `90% interval ${span(ci90)}` : "no interval",
  );
}

function noiseFact({ seedNoise, reference }: Comparison): Html {
  if (seedNoise === null) return fact("Seed noise", null, "", `needs two healthy runs of ${reference}`);
  return fact("Seed noise", figure(seedNoise, 2), "nats", `the yardstick: SD of ${reference} over seeds`);
}

/** "55% less", "6% higher". */
function inWords({ change }: Change, down: string, up: string): [value: string, unit: string] {
  const percent = Math.round(Math.abs(change) * 100);
  return percent === 0 ? ["same", ""] : [`${percent}%`, change < 0 ? down : up];
}

function memoryFact({ bytesPerParameter: bytes, peakBytes: peak }: Savings): Html {
  if (!bytes) return fact("Memory", null, "", "not measured");
  const atPeak = peak && `; ${inWords(peak, "less", "more").join(" ")} at the peak, batch ${peak.batch}`;
  return fact("Memory", ...inWords(bytes, "less", "more"), ["per parameter", atPeak]);
}

function speedFact({ tokensPerSecond: speed }: Savings): Html {
  if (!speed) return fact("Speed", null, "", "not measured on one device");
  // Past a tenth, a share of the speed is a poor guide to the time: 80% lower takes five times as long.
  const time =
    speed.change <= -0.1
      ? `; training takes ${figure(speed.reference / speed.candidate, 2)} times as long`
      : null;
  return fact("Speed", ...inWords(speed, "lower", "higher"), [
    `tokens per second, on ${speed.device === "cpu" ? "a CPU" : speed.device}`,
    time,
  ]);
}

function renderFacts(comparison: Comparison, savings: Savings | undefined): Html {
  const costs = savings && [memoryFact(savings), speedFact(savings)];
  const onCpu = [savings?.peakBytes, savings?.tokensPerSecond].some((cost) => cost?.device === "cpu");
  return html`<dl class="ys-facts">${gapFact(comparison)}${noiseFact(comparison)}${costs}</dl>
    ${renderGapScale(comparison)}
    ${onCpu && html`<p class="ys-note">Peak memory and speed on a CPU do not predict a GPU's.</p>`}`;
}

function basis({ n, paired, metric, step }: Comparison): string {
  const runs = paired
    ? count(n.candidate, "paired seed")
    : `${count(n.candidate, "run")} against ${n.reference}`;
  const loss = { val_loss: "held-out loss", train_loss: "training loss", final_loss: "final loss" }[metric];
  return `${runs} · ${loss}${step === null ? "" : ` at step ${whole(step)}`}`;
}

/** A comparison as a card: the verdict, its sentence, the figures that it rests on, and its warnings. */
export function renderVerdict(comparison: Comparison, options: VerdictOptions = {}): Html {
  const { verdict, candidate, reference, headline, reason, details } = comparison;
  const { savings, implementation, style = "full" } = options;
  const marks = (["provisional", "exploratory"] as const).filter((mark) => comparison[mark]);
  const warnings = [...comparison.warnings, ...(savings?.warnings ?? [])].map(({ message }) => message);
  // Without an interval to look at, the reason is the answer's main part.
  const reasonLeads = !comparison.ci90;
  const costs = savings ? [savings.memory, savings.speed] : [];
  const sentences = [...(reasonLeads ? [] : [reason]), ...details, ...costs];
  return html`<article class="ys-verdict ys-${verdict} ys-${style}">
    <p class="ys-subject"><span class="ys-badge">${verdict}</span>
      ${marks.map((mark) => html`<span class="ys-mark">${mark}</span> `)}
      <span><b>${candidate}</b> against <b>${reference}</b></span>
      <span class="ys-note">${basis(comparison)}</span></p>
    <p class="ys-headline">${headline}</p>
    ${reasonLeads && html`<p class="ys-reason">${reason}</p>`}
    ${verdict !== "diverged" && renderFacts(comparison, savings)}
    ${style !== "full" && seedsNote(comparison)}
    ${renderWarnings(warnings)}
    ${implementation && html`<p class="ys-note">${implementation}</p>`}
    <details${style === "full" && html` open`}><summary>In detail</summary>
      <ul>${sentences.map((sentence) => html`<li>${sentence}</li>`)}</ul></details>
  </article>`;
}

/** The verdict at a glance: the gap's intervals and the seed noise on one axis, across the margin. */
function renderGapScale({ gap, ci90, ci95, margin, seedNoise }: Comparison): Content {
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
