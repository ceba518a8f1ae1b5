"use strict";
Object.defineProperty(exports, "__esModule", { value: true });
exports.GREY = exports.INK = void 0;
exports.armStyle = armStyle;
exports.translucent = translucent;
exports.cycle = cycle;
/** Okabe and Ito's colours without their yellow, which fades on white, then four of Paul Tol's muted set. */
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
];
const SYMBOLS = ["circle", "square", "diamond", "triangle-up", "cross", "star", "triangle-down"];
const DASHES = ["solid", "dash", "dot", "dashdot"];
/** For what belongs to no arm: axes, margins, yardsticks, the paper's figures. */
exports.INK = "#333333";
exports.GREY = "#767676";
/** The look of an arm or a probe variant. It follows the plan's order, so it is the same in every figure. */
function armStyle(results, name) {
    const names = new Set([
        ...results.plan.arms.map((arm) => arm.name),
        ...results.plan.tasks.flatMap((task) => (task.kind === "probe" ? [task.variant] : [])),
        ...results.runs.map((run) => run.arm),
        ...results.probes.map((probe) => probe.variant),
        name,
    ]);
    const place = [...names].indexOf(name);
    return {
        colour: cycle(PALETTE, place),
        symbol: cycle(SYMBOLS, place),
        dash: cycle(DASHES, Math.floor(place / PALETTE.length)),
    };
}
/** `#rrggbb` with an opacity. */
function translucent(colour, opacity) {
    const channels = [1, 3, 5].map((at) => Number.parseInt(colour.slice(at, at + 2), 16));
    return `rgba(${channels.join(",")},${opacity})`;
}
function cycle(choices, place) {
    return choices[place % choices.length];
}
