import type { ScatterData } from "plotly.js-dist";
import type { Results } from "../core/results";

/** Okabe and Ito's colours without their yellow, which fades on white, then five of Paul Tol's muted set. */
const PALETTE = [
  "#0072b2",
  "#e69f00",
  "#cc79a7",
  "#009e73",
  "#d55e00",
  "#56b4e9",
  "#000000",
  "#882255",
  "#999933",
  "#332288",
  "#44aa99",
  "#aa4499",
];
const SYMBOLS = ["circle", "square", "diamond", "triangle-up", "cross", "star", "triangle-down"] as const;
const DASHES = ["solid", "dash", "dot", "dashdot"] as const;

/** For what belongs to no arm: axes, margins, yardsticks, the paper's figures. */
export const INK = "#333333";
export const GREY = "#767676";

interface ArmStyle {
  colour: string;
  /** Markers differ in shape too, for print without colour. */
  symbol: (typeof SYMBOLS)[number];
  /** Solid until the colours run out. */
  dash: (typeof DASHES)[number];
}

/** The look of an arm or a probe variant. It follows the plan's order, so it is the same in every figure. */
export function armStyle(results: Results, name: string): ArmStyle {
  const names = new Set([
    ...results.plan.arms.map((arm) => arm.name),
    ...results.plan.tasks.flatMap((task) => (task.kind === "probe" ? [task.variant] : [])),
    ...results.runs.map((run) => run.arm),
    ...results.probes.map((probe) => probe.variant),
    name,
  ]);
  return styleAt([...names].indexOf(name));
}

export function styleAt(place: number): ArmStyle {
  return {
    colour: cycle(PALETTE, place),
    symbol: cycle(SYMBOLS, place),
    dash: cycle(DASHES, Math.floor(place / PALETTE.length)),
  };
}

/** A marker that stands out from an interval's bar. Plotly's triangles and stars are small for their size. */
export function markerOnBar({ colour, symbol }: ArmStyle): NonNullable<ScatterData["marker"]> {
  const size = symbol === "star" || symbol.startsWith("triangle") ? 17 : 13;
  return { color: colour, symbol, size, line: { color: "#ffffff", width: 1 } };
}

/** `#rrggbb` with an opacity. */
export function translucent(colour: string, opacity: number): string {
  const channels = [1, 3, 5].map((at) => Number.parseInt(colour.slice(at, at + 2), 16));
  return `rgba(${channels.join(",")},${opacity})`;
}

function cycle<T>(choices: readonly T[], place: number): T {
  return choices[place % choices.length] as T;
}
