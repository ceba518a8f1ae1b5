"use strict";
Object.defineProperty(exports, "__esModule", { value: true });
exports.onsetAxis = void 0;
exports.thinLines = thinLines;
exports.thinningNote = thinningNote;
exports.lineTraces = lineTraces;
exports.onsetTraces = onsetTraces;
exports.lineRows = lineRows;
const colours_1 = require("./colours");
const layout_1 = require("./layout");
const text_1 = require("./text");
const thin_1 = require("./thin");
const MOST_POINTS_A_RUN = 1000;
const FEWEST_POINTS_A_RUN = 12;
/** The runs share `budget` points, which bounds the size of a report however long the study. */
function thinLines(curves, budget) {
    const share = Math.floor(budget / curves.length);
    const most = Math.max(FEWEST_POINTS_A_RUN, Math.min(MOST_POINTS_A_RUN, share));
    return curves.map(({ run, series }) => {
        const places = (0, thin_1.thin)(series.values, most);
        return {
            run,
            x: places.map((place) => series.steps[place]),
            y: places.map((place) => (0, layout_1.compact)(series.values[place])),
            thinned: places.length < series.steps.length,
        };
    });
}
function thinningNote(lines) {
    return (lines.some((line) => line.thinned) &&
        "Long curves are thinned to the lowest and highest value of each stretch, so spikes remain.");
}
/** A trace a run and a legend entry an arm, in the plan's order. */
function lineTraces(results, lines) {
    const arms = results.plan.arms.map((arm) => arm.name);
    const ordered = lines.toSorted((a, b) => arms.indexOf(a.run.arm) - arms.indexOf(b.run.arm));
    return ordered.map(({ run, x, y }, place) => {
        const { colour, symbol, dash } = (0, colours_1.armStyle)(results, run.arm);
        return {
            type: "scatter",
            mode: x.length < 8 ? "lines+markers" : "lines",
            x,
            y,
            name: (0, text_1.label)(run.arm),
            legendgroup: run.arm,
            showlegend: ordered[place - 1]?.run.arm !== run.arm,
            opacity: lines.length > 6 ? 0.75 : 1,
            line: { color: colour, width: 1.3, dash },
            marker: { color: colour, symbol },
            hovertemplate: `step %{x:,}: %{y:.5~g}<extra>${(0, text_1.label)(run.label)}</extra>`,
        };
    });
}
/** A mark for each diverged run at its onset. They lie on `onsetAxis`, so no scale can hide them. */
function onsetTraces(results, runs) {
    const diverged = runs.filter((run) => run.divergence);
    if (diverged.length === 0)
        return [];
    const marker = { symbol: "triangle-down", size: 11, line: { color: "#ffffff", width: 1 } };
    return [
        {
            type: "scatter",
            mode: "markers",
            name: "divergence begins",
            x: diverged.map((run) => run.divergence?.onset ?? null),
            y: diverged.map(() => 1),
            yaxis: "y2",
            cliponaxis: false,
            text: diverged.map((run) => (0, text_1.label)(run.label)),
            marker: { ...marker, color: diverged.map((run) => (0, colours_1.armStyle)(results, run.arm).colour) },
            hovertemplate: "diverges at step %{x:,}<extra>%{text}</extra>",
        },
    ];
}
exports.onsetAxis = { overlaying: "y", range: [0, 1], visible: false, fixedrange: true };
function lineRows(lines) {
    return lines.flatMap(({ run, x, y }) => x.map((step, place) => [run.label, step, y[place] ?? null]));
}
