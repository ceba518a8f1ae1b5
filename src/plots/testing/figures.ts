import type { Figure, TextTable } from "../../core/figure";
import type { Results } from "../../core/results";
import { claimsTable } from "../../flashoptim/claims";
import { ablationTable, plotCompanding, plotStateTrace } from "../../flashoptim/companding";
import { plotMemory } from "../../flashoptim/memory";
import { profileTable, resnetTable } from "../../flashoptim/profiles";
import { plotSplitError } from "../../flashoptim/split-error";
import { plotStateError } from "../../flashoptim/state-error";
import { compareStudy } from "../../verdict/study";
import { plotCurves } from "../curves";
import { plotFinalGaps, plotGap } from "../gap";
import { plotScaling, plotStepTime } from "../probes";
import { rankingTable } from "../ranking";
import { plotScales } from "../scales";
import { plotTradeoff } from "../tradeoff";
import { plotTuning } from "../tuning";

/** Every figure and table that can be made of a study. */
export function everyFigure(results: Results): (Figure | TextTable)[] {
  const comparisons = compareStudy(results);
  return [
    plotMemory(results),
    ...(["state", "peak"] as const).map((memory) => plotScaling(results, { memory })),
    plotStepTime(results),
    ...(["train", "val"] as const).map((loss) => plotCurves(results, { loss })),
    ...comparisons.flatMap((candidate) => [
      plotGap(results, { candidate }),
      plotFinalGaps(results, { candidate }),
    ]),
    plotTuning(results),
    plotScales(results),
    plotCompanding(results),
    ablationTable(results),
    ...(["zeroVariance", "zeroScales", "updateNorm"] as const).map((quantity) =>
      plotStateTrace(results, { quantity }),
    ),
    plotStateError(results),
    claimsTable(results),
    profileTable(results),
    plotSplitError(results),
    resnetTable(results),
    rankingTable(results, { comparisons }),
    ...(["bytes", "stepTime", "throughput", "memory", "speed"] as const).map((against) =>
      plotTradeoff(results, { against, comparisons }),
    ),
  ];
}

/** The fields of a trace that tests read; plotly's own type is a union of every kind of trace. */
export interface Trace {
  name?: string;
  yaxis?: string;
  x: (number | null)[];
  y: (number | null)[];
  line?: { color?: string };
  marker?: { color?: string | string[] };
}

export function traces(figure: Figure, name?: string): Trace[] {
  return (figure.data as Trace[]).filter((trace) => name === undefined || trace.name === name);
}
