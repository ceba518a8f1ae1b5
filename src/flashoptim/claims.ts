import { groups } from "d3-array";
import type { TextTable } from "../core/figure";
import type { Task } from "../core/plan";
import type { Results } from "../core/results";
import { atScale, byScale } from "../core/scales";
import { modelName } from "../core/tasks";
import { textTable } from "../plots/marks";
import { missingWarnings } from "../plots/missing";
import { distinct, figure, list, whole } from "../stats/words/numbers";
import { findAblations } from "./ablations";
import { type Claim, STATUSES } from "./claim";
import { byteClaims, llamaClaim } from "./memory";
import { profileClaims, resnetClaim } from "./profiles";
import { PUBLISHED } from "./published";
import { splitClaims } from "./split-error";
import { stateClaims } from "./state-error";
import { instabilityClaims, qualityClaims, qualityComparison } from "./training-claims";

/** A claim about training has a row for each scale that tested it. */
function allClaims(results: Results): Claim[] {
  const training = byScale(results).flatMap((part) =>
    [qualityClaims, instabilityClaims, stateClaims].flatMap((claimsOf) => claimsOf(part)),
  );
  const rows = groups(training, ([text]) => text).flatMap(([, same]) => {
    const tested = same.filter(([, , , scale]) => scale !== "");
    return tested.length > 0 ? tested : same.slice(0, 1);
  });
  const others = [splitClaims, byteClaims, profileClaims].flatMap((claimsOf) => claimsOf(results));
  return [...rows, ...others, resnetClaim(results), llamaClaim()];
}

/** Each claim counts once. One on which the scales disagree is undecided. */
function tally(claims: Claim[]): { total: number; counts: string } {
  const statuses = groups(claims, ([text]) => text)
    .map(([, same]) => distinct(same.map(([, , , , status]) => status)))
    .map(([status, other]) => (other ? "undecided" : status));
  const times = (status: string) => statuses.filter((one) => one === status).length;
  const counts = STATUSES.filter(times).map((status) => `${times(status)} ${status}`);
  return { total: statuses.length, counts: list(counts) };
}

/** Null unless the study plans something that only the paper calls for. */
export function paperFinding(results: Results): string | null {
  const onlyForPaper = (task: Task) =>
    task.kind === "split-error" || (task.kind === "probe" && task.model === "resnet50");
  if (!results.plan.tasks.some(onlyForPaper) && findAblations(atScale(results)).length === 0) return null;
  const { total, counts } = tally(allClaims(results));
  const scale = scaleWarnings(results).length > 0 ? ", with runs smaller than the paper's" : "";
  return `Of the paper's ${total} claims, this study finds ${counts}${scale}.`;
}

/**
 * The FlashOptim paper's claims, each with the paper's figure, this study's, the scale tested, and
 * whether it was reproduced. The rule is fixed, and the same for every study: see docs/paper.md.
 */
export function claimsTable(results: Results): TextTable {
  const claims = allClaims(results);
  const doubts = byScale(results)
    .flatMap((part) => [qualityComparison(part, "adamw"), qualityComparison(part, "lion")])
    .flatMap((comparison) => comparison?.warnings.map(({ message }) => message) ?? []);
  const { title, authors, arxiv } = PUBLISHED.source;
  const missing = (["run", "probe", "split-error"] as const).flatMap((kind) =>
    missingWarnings(results, (task) => task.kind === kind),
  );
  const caption = [
    "Table and figure numbers in the claims are the paper's.",
    "An arrow leads from the reference to flash, or from linear to companded.",
    `The paper: ${authors}, ${title}, arXiv ${arxiv}.`,
  ];
  const warnings = distinct([...scaleWarnings(results), ...doubts, ...missing]);
  const columns = ["claim", "paper's figure", "our figure", "scale tested", "status"];
  return textTable(
    `The paper's claims: ${tally(claims).counts}`,
    caption,
    { columns, rows: claims },
    warnings,
  );
}

/** A claim about training holds or fails at the scale tested, which is seldom the paper's. */
function scaleWarnings({ runs }: Results): string[] {
  const { model, tokens } = PUBLISHED.quality;
  const [longest] = runs.flatMap(({ record }) => record ?? []).toSorted((a, b) => b.tokens - a.tokens);
  if (!longest || (modelName(longest.task.model) === model && longest.tokens >= tokens)) return [];
  const share = `${whole(longest.tokens)} tokens, ${figure((100 * longest.tokens) / tokens, 2)}% of the paper's`;
  return [
    `The paper trains ${model} on ${tokens / 1e9} billion tokens. These runs train ${modelName(longest.task.model)} on ${share}, and a result at this scale need not hold at that one.`,
  ];
}
