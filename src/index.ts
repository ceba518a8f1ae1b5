/**
 * Yardstick: does this cheaper optimizer cost any quality beyond seed noise, and what does it save?
 * These exports are the public library; docs/library.md describes them.
 */

// biome-ignore-all assist/source/organizeImports: grouped by purpose, in the order of use

// Studies
export { openStudy } from "./study/open";
export type { Study } from "./study/study";
export { cancelStudy } from "./launch/backends/cancel";
export { run } from "./notebook/run";
export { loadStudy } from "./study/load";
export type { Results, Run, Series } from "./results/types";
export { buildCorpus } from "./corpus/build";
export { InputError } from "./errors";

// Verdicts
export { compareStudy } from "./stats/study";
export { compareRuns } from "./stats/compare";
export { summarizeSavings } from "./stats/savings";
export type { Comparison, Savings, Verdict } from "./stats/types";

// Logs made elsewhere
export { readLog } from "./logs/read";
export type { Log } from "./logs/types";
export { type CompareLogsOptions, compareLogs } from "./logs/compare/compare";
export { exampleLogs } from "./logs/examples";

// Showing, and data frames
export { show } from "./notebook/show";
export type { Figure, Table, TextTable } from "./plots/figure";
export { curvesFrame, type DataFrame, danfo, probesFrame, runsFrame, tableFrame } from "./results/frames";

// Quality
export { plotCurves } from "./plots/curves";
export { plotGap } from "./plots/gap";
export { plotFinalGaps } from "./plots/final-gaps";
export { plotLog } from "./plots/log";
export { rankingTable } from "./plots/ranking";
export { plotTradeoff } from "./plots/tradeoff";

// Memory and time
export { plotMemory } from "./plots/memory";
export { plotScaling } from "./plots/scaling";
export { plotStepTime } from "./plots/step-time";

// The FlashOptim paper
export { ablationTable, linearArms, plotCompanding } from "./plots/companding";
export { plotStateTrace } from "./plots/state-trace";
export { plotStateError } from "./plots/state-error";
export { plotSplitError } from "./plots/split-error";
export { claimsTable } from "./paper/claims";
export { profileTable } from "./paper/profile-table";
export { resnetTable } from "./paper/resnet";
