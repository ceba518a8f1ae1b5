import type { Results } from "../core/results";

/** Without its yellow, which fades on white. */
const OKABE_ITO = ["#0072b2", "#e69f00", "#cc79a7", "#009e73", "#d55e00", "#56b4e9", "#000000"];
const TOL_MUTED = ["#882255", "#999933", "#332288", "#44aa99", "#aa4499"];
const PALETTE = [...OKABE_ITO, ...TOL_MUTED];
const SYMBOLS = ["circle", "square", "diamond", "triangle-up", "cross", "star", "triangle-down"];
const DASHES = ["solid", "dash", "dot", "dashdot"];

/** For what belongs to no arm: axes, margins, yardsticks, the paper's figures. */
export const INK = "#333333";
export const GREY = "#767676";

export interface Look {
  /** For the legend. */
  name: string;
  colour: string;
  /** Dots differ in shape too, for print without colour. */
  symbol: string;
  /** Solid until the colours run out. */
  dash: string;
}

/** The look of an arm or a probe variant. It follows the plan's order, so it is the same in every figure. */
export function armStyle(results: Results, name: string): Look {
  const names = new Set([
    ...results.plan.arms.map((arm) => arm.name),
    ...results.plan.tasks.flatMap((task) => (task.kind === "probe" ? [task.variant] : [])),
    ...results.runs.map((run) => run.arm),
    ...results.probes.map((probe) => probe.variant),
    name,
  ]);
  return styleAt([...names].indexOf(name), name);
}

export function styleAt(place: number, name = ""): Look {
  const cycle = (choices: string[], at = place) => choices[at % choices.length] as string;
  const dash = cycle(DASHES, Math.floor(place / PALETTE.length));
  return { name, colour: cycle(PALETTE), symbol: cycle(SYMBOLS), dash };
}
