/**
 * Yardstick: is this cheaper way of training no worse, beyond seed noise, and what does it save?
 * These exports are the public library; docs/library.md describes them.
 */

// biome-ignore-all assist/source/organizeImports: grouped by purpose, in the order of use

// Studies
export { changeStudy, createStudy, loadStudy, openStudy, type StudySettings } from "./notebook/studies";
export type { Study } from "./design/study";
export { cancelStudy } from "./launch/backends/cancel";
export { run } from "./notebook/run";
export type { Results, Run, Series } from "./core/results";
export { buildCorpus } from "./corpus/build";
export { InputError } from "./core/errors";

// Verdicts
export { compareStudy } from "./verdict/study";
export { compareRuns } from "./verdict/compare";
export { summarizeSavings } from "./stats/savings";
export { latexTable } from "./report/latex";
export { summarizeTuning } from "./stats/tuning";
export type { Comparison, Savings, Verdict } from "./stats/types";

// Does a change compute the same thing?
export { type DiffOptions, diff } from "./diff/diff";
export type { Diff } from "./diff/decision";
export { plotDiff } from "./diff/plot";
export { exampleDiff } from "./diff/example";

// Logs made elsewhere
export { readLog } from "./logs/read";
export type { Log } from "./logs/log";
export { type CompareLogsOptions, compareLogs } from "./logs/compare/compare";
export { exampleLogs } from "./logs/examples";

// Showing, and data frames
export { show } from "./notebook/show";
export { finding } from "./notebook/findings";
export type { Figure, Table, TextTable } from "./core/figure";
export { plotFrame } from "./plots/frame";
export { curvesFrame, type DataFrame, probesFrame, runsFrame, tableFrame } from "./notebook/frames";
export { danfo } from "./notebook/danfo";

// Quality
export { plotCurves, plotLog } from "./plots/curves";
export { plotFinalGaps, plotGap } from "./plots/gap";
export { rankingTable } from "./plots/ranking";
export { plotTradeoff } from "./plots/tradeoff";
export { plotTuning, tuningTable } from "./plots/tuning";
export { plotScales } from "./plots/scales";

// Memory and time
export { plotMemory } from "./flashoptim/memory";
export { plotScaling, plotStepTime } from "./plots/probes";
export { estimateFit } from "./launch/fit";
export { plotFit } from "./plots/fit";

// The FlashOptim paper
export { ablationTable, linearArms, plotCompanding, plotStateTrace } from "./flashoptim/companding";
export { plotStateError } from "./flashoptim/state-error";
export { plotSplitError } from "./flashoptim/split-error";
export { claimsTable } from "./flashoptim/claims";
export { profileTable, resnetTable } from "./flashoptim/profiles";
export { disagreementsFrame, disagreementsTable } from "./notebook/answers";
