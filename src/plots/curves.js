"use strict";
Object.defineProperty(exports, "__esModule", { value: true });
exports.plotCurves = plotCurves;
const layout_1 = require("./layout");
const lines_1 = require("./lines");
const missing_1 = require("./missing");
const text_1 = require("./text");
const POINT_BUDGET = 16_000;
/** A run's rarest values may leave the frame, or one tall spike would flatten every curve. */
const FRAMED_SHARE = 0.95;
/**
 * Every run's loss over steps, one colour an arm, with the onset of each divergence marked.
 * @example show(plotCurves(results, { loss: "val", from: 500 }))
 */
function plotCurves(results, options = {}) {
    const { arms, from = 0, to = Infinity } = options;
    (0, missing_1.checkArms)(results, arms ?? []);
    const chosen = (arm) => arms?.includes(arm) ?? true;
    const runs = results.runs.filter((run) => chosen(run.arm));
    const onlyVal = runs.length > 0 && runs.every((run) => run.train.steps.length === 0);
    const loss = options.loss ?? (onlyVal ? "val" : "train");
    const name = loss === "train" ? "training loss" : "held-out loss";
    const title = `Each run's ${name}`;
    const warnings = (0, missing_1.missingWarnings)(results, (task) => task.kind === "run" && chosen(task.arm));
    const curves = runs
        .map((run) => ({ run, series: between(run[loss], from, to) }))
        .filter(({ series }) => series.steps.length > 0);
    if (curves.length === 0) {
        const where = options.from === undefined && options.to === undefined ? "" : " in these steps";
        return (0, layout_1.emptyFigure)(title, runs.length ? `No run has a ${name}${where}.` : "There are no runs to draw.", warnings);
    }
    const lines = (0, lines_1.thinLines)(curves, POINT_BUDGET);
    const range = frame(lines);
    const marked = runs.filter(({ divergence }) => divergence && divergence.onset >= from && divergence.onset <= to);
    return {
        kind: "figure",
        title,
        caption: (0, text_1.sentences)(`${(0, text_1.count)(lines.length, "run")}, one line each${from > 0 ? `, from step ${(0, text_1.whole)(from)}` : ""}.`, lines.length < runs.length && `${(0, text_1.count)(runs.length - lines.length, "run")} without such a loss left out.`, ...divergenceNotes(runs), lines.some(({ y }) => y.some((value) => value !== null && value > range[1])) &&
            "Values far above the rest leave the frame; autoscale shows them.", (0, lines_1.thinningNote)(lines)),
        warnings,
        data: [...(0, lines_1.lineTraces)(results, lines), ...(0, lines_1.onsetTraces)(results, marked)],
        layout: (0, layout_1.layout)({
            xaxis: (0, layout_1.axis)("training step"),
            yaxis: (0, layout_1.axis)(`${name} (nats)`, { range, exponentformat: "e" }),
            yaxis2: lines_1.onsetAxis,
        }),
        table: { columns: ["run", "step", `${loss}_loss`], rows: (0, lines_1.lineRows)(lines) },
    };
}
function between({ steps, values }, from, to) {
    const start = steps.findIndex((step) => step >= from);
    const end = steps.findLastIndex((step) => step <= to) + 1;
    const [first, last] = start < 0 ? [0, 0] : [start, end];
    return { steps: steps.subarray(first, last), values: values.subarray(first, last) };
}
/** A y range that holds the healthy part of every curve, and some room to see a diverged one climb. */
function frame(lines) {
    const healthy = lines.flatMap(({ run, x, y }) => {
        const onset = run.divergence?.onset ?? Infinity;
        const values = y.filter((value, place) => value !== null && x[place] < onset);
        return values.length > 0 ? [values] : [];
    });
    if (healthy.length === 0)
        return (0, layout_1.paddedRange)(lines.flatMap(({ y }) => y.map((value) => value ?? Number.NaN)));
    const [low, usualHigh] = (0, layout_1.paddedRange)(healthy.flatMap(usualValues), 0);
    const limit = usualHigh + (usualHigh - low) / 2;
    const framed = healthy.flat().filter((value) => value <= limit);
    const [bottom, top] = (0, layout_1.paddedRange)(framed, 0.04);
    return [bottom, lines.some(({ run }) => run.divergence) ? top + (top - bottom) / 4 : top];
}
function usualValues(values) {
    const sorted = values.toSorted((a, b) => a - b);
    return [values[0], sorted[0], sorted[Math.floor((sorted.length - 1) * FRAMED_SHARE)]];
}
function divergenceNotes(runs) {
    return [...new Set(runs.map((run) => run.arm))].flatMap((arm) => {
        const own = runs.filter((run) => run.arm === arm);
        const onsets = own.flatMap((run) => (run.divergence ? [run.divergence.onset] : []));
        if (onsets.length === 0)
            return [];
        return [`${arm} diverged in ${onsets.length} of ${(0, text_1.count)(own.length, "run")}, at ${(0, text_1.stepRange)(onsets)}.`];
    });
}
