/** Each notebook's question, answered in a sentence. */

import { sort } from "d3-array";
import type { Results } from "../core/results";
import { atScale } from "../core/scales";
import { seedRuns } from "../flashoptim/ablations";
import { paperFinding } from "../flashoptim/claims";
import { compandingFinding } from "../flashoptim/companding";
import { type CostKey, memoryCost, speedCost } from "../plots/costs";
import { modelProbes, probeName } from "../plots/probes";
import { areRivals, rank } from "../plots/ranking";
import { chooseCost } from "../plots/tradeoff";
import { markDiverged } from "../stats/divergence";
import { mean } from "../stats/moments";
import { bytesPerParameter, summarizeSavings } from "../stats/savings";
import { describeAgreement } from "../stats/scales";
import { summarizeTuning } from "../stats/tuning";
import type { Tradeoff, Tuning } from "../stats/types";
import { metricLabel, runsUsed, valueName, withUnit } from "../stats/words/metric";
import { count, distinct, figure, list, namedAt } from "../stats/words/numbers";
import { describeGap, hasFairGap } from "../verdict/brief";
import { compareStudy } from "../verdict/study";

function quality(results: Results): string | null {
  if (results.runs.length === 0) return null;
  const comparisons = compareStudy(results);
  const first = comparisons.find(({ ci90 }) => ci90) ?? comparisons[0];
  if (!first)
    return `There is no candidate to compare, only ${count(results.runs.length, "run")} to look at.`;
  const { candidate, reference, answer, seedNoise, headline } = first;
  if (!first.ci90 || seedNoise === null) return headline;
  const outcome = { yes: "no worse", no: "worse", undecided: "not yet shown to be no worse" }[answer];
  return `${candidate} is ${outcome} than ${namedAt(reference, first)}: over ${runsUsed(first)}, the gap in ${valueName(first)} is ${describeGap(first)}, and seed noise is ${withUnit(figure(seedNoise, 2), first)}.`;
}

function memory(results: Results): string | null {
  const { model, probes } = modelProbes(results, {});
  if (!probes[0]) return null;
  const savings = summarizeSavings(results).find(({ peakBytes }) => peakBytes);
  if (savings) return savings.memory;
  const sizes = probes.map((probe) => `${figure(bytesPerParameter(probe).total, 4)} for ${probeName(probe)}`);
  return `On ${model}, the bytes per parameter are ${list(sizes)}.`;
}

function ranking(results: Results): string | null {
  const all = rank(results, {});
  const ranked = all.filter((one) => all[0] && areRivals(one, all[0]));
  // Without probes, the costs have no other section.
  const fewest = results.probes.length > 0 ? 2 : 1;
  if (!ranked[0] || ranked.filter(hasFairGap).length < fewest) return null;
  const reference = namedAt(ranked[0].reference, ranked[0]);
  const passed = ranked.filter(({ holdsTogether }) => holdsTogether);
  const yeses = ranked.filter(({ answer }) => answer === "yes");
  const alone = list(yeses.flatMap((one) => (one.holdsTogether ? [] : one.candidate)));
  const caveat =
    alone &&
    ` The yes for ${alone} does not hold for all arms and metrics together, as a pick among them must.`;
  const key = chooseCost(ranked, "memory");
  // To the whole percent that is shown, with the CPU's peak to break a tie.
  const size = (cost: CostKey) => (one: Tradeoff) => Math.round(100 * (one.savings?.[cost]?.change ?? 1e9));
  const [best] = sort(passed, size(key), size("peakHostBytes"));
  if (!best)
    return `No arm is shown to be no worse than ${reference}${caveat && " among so many"}, so none is a safe trade.${caveat}`;
  const { candidate, savings } = best;
  const [saved, speed] = [memoryCost(savings), speedCost(savings)];
  const memory = saved && `memory: ${saved.value} ${saved.note.replaceAll(";", ",")}`;
  const costs = [memory, speed && `speed: ${speed.value}`].filter(Boolean).join("; ");
  const which =
    passed.length === 1
      ? `Only ${candidate} is shown to be no worse than ${reference}`
      : `Of the ${passed.length} arms shown to be no worse than ${reference}, none ${savings?.[key] ? "takes less memory" : "has a better gap"} than ${candidate}`;
  return `${which}${costs && ` (${costs})`}.${caveat}`;
}

function tuning(results: Results): string | null {
  const searches = summarizeTuning(results);
  if (searches.length === 0) return null;
  const who = (holds: (search: Tuning) => boolean) =>
    list(distinct(searches.filter(holds).map((search) => namedAt(search.arm, search))));
  const warnings = compareStudy(results).flatMap((comparison) => comparison.warnings);
  const open = who(({ best }) => best === null);
  const atEdge = who(({ best, atEdge }) => best !== null && atEdge);
  const isUneven = (a: Tuning) => searches.some((b) => a.setting === b.setting && a.budget !== b.budget);
  const isFlat = ({ results: all }: Tuning) => all[1] != null && distinct(all).length === 1;
  const faults = [
    open && `no best value was found for ${open}`,
    searches.some(isUneven) && "the arms' budgets differ",
    searches.some(isFlat) && "a setting had no effect",
    warnings.some(({ code }) => code === "tuning-near-tie") &&
      "a near tie between two values could turn an answer",
    atEdge && `the best value is at an edge for ${atEdge}`,
  ].filter(Boolean);
  if (faults.length > 0) return `Not fully: ${faults.join("; ")}.`;
  const near = who(({ withinNoise }) => withinNoise);
  const close = near && `, though within noise of one for ${near}`;
  const settings = list(distinct(searches.map(({ setting }) => setting)));
  return `Yes: each arm had its reference's budget for ${settings}, and each best value lies between two worse ones${close}.`;
}

/** The first arm's metrics before and after, over its healthy seeds. */
function finetuning(results: Results): string | null {
  const first = markDiverged(atScale(results));
  const [arm = { name: "", scale: undefined }] = first.plan.arms;
  const who = namedAt(arm.name, arm);
  const runs = seedRuns(first, arm.name).filter((run) => run.record?.examples && !run.divergence);
  const gains = first.plan.metrics.flatMap(({ name }) => {
    const curves = runs.flatMap(({ metrics }) => (metrics[name]?.steps[0] === 0 ? metrics[name].values : []));
    const at = (place: number) => mean(curves.map((values) => Number(values.at(place)))).toFixed(4);
    return curves[0] ? `the ${metricLabel(name)} of ${who} from ${at(0)} to ${at(-1)}` : [];
  });
  return gains[0] ? `Fine-tuning took ${list(gains)}, in the mean of ${count(runs.length, "run")}.` : null;
}

const FINDINGS = {
  finetuning,
  quality,
  tuning,
  scales: (results: Results) => describeAgreement(compareStudy(results)),
  memory,
  ranking,
  companding: compandingFinding,
  paper: paperFinding,
};

/**
 * What the study says on one notebook's question, in a sentence; null if it did not set out to test that.
 * @example show(finding(results, "memory"))
 */
export function finding(results: Results, topic: keyof typeof FINDINGS): string | null {
  return FINDINGS[topic](results);
}
