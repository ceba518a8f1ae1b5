import { groups } from "d3-array";
import type { TextTable } from "../core/figure";
import type { Task } from "../core/plan";
import type { Results } from "../core/results";
import { atScale, byScale } from "../core/scales";
import { modelName } from "../core/tasks";
import { missingWarnings } from "../plots/missing";
import { textTable } from "../plots/text";
import { distinct, figure, list, whole } from "../stats/words/numbers";
import { findAblations } from "./ablations";
import { byteClaims } from "./bytes";
import type { Claim } from "./claim";
import { splitClaims, stateClaims } from "./error-claims";
import { llamaClaim } from "./llama";
import { profileClaims } from "./profiles";
import { PUBLISHED } from "./published";
import { resnetClaim } from "./resnet";
import { instabilityClaims, qualityClaims, qualityComparison } from "./training-claims";

const STATUSES = ["reproduced", "not reproduced", "undecided", "not tested"] as const;

/** A claim about training has a row for each scale that tested it. */
function allClaims(results: Results): Claim[] {
  const scales = byScale(results).map((part) => [
    ...qualityClaims(part),
    ...instabilityClaims(part),
    ...stateClaims(part),
  ]);
  const training = (scales[0] ?? []).flatMap((first, place) => {
    const tested = scales.flatMap((claims) => claims[place] ?? []).filter(({ scale }) => scale !== "");
    return tested.length > 0 ? tested : [first];
  });
  return [
    ...training,
    ...splitClaims(results),
    ...byteClaims(results),
    ...profileClaims(results),
    resnetClaim(results),
    llamaClaim(),
  ];
}

/** Each claim counts once. One on which the scales disagree is undecided. */
function tally(claims: Claim[]): { total: number; counts: string } {
  const statuses = groups(claims, ({ claim }) => claim).map(([, [first, ...others]]) =>
    others.every(({ status }) => status === first?.status) ? first?.status : "undecided",
  );
  const counts = STATUSES.map((status) => [statuses.filter((one) => one === status).length, status]);
  return {
    total: statuses.length,
    counts: list(counts.filter(([found]) => found).map((parts) => parts.join(" "))),
  };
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
  const doubts = byScale(results).flatMap((part) =>
    (["adamw", "lion"] as const).flatMap(
      (algorithm) => qualityComparison(part, algorithm)?.warnings.map(({ message }) => message) ?? [],
    ),
  );
  const { title, authors, arxiv } = PUBLISHED.source;
  const missing = (["run", "probe", "split-error"] as const).flatMap((kind) =>
    missingWarnings(results, (task) => task.kind === kind),
  );
  return textTable(
    `The paper's claims: ${tally(claims).counts}`,
    [
      "Table and figure numbers in the claims are the paper's.",
      "An arrow leads from the reference to flash, or from linear to companded.",
      `The paper: ${authors}, ${title}, arXiv ${arxiv}.`,
    ],
    claims.map(({ claim, paper, ours, scale, status }) => {
      return { claim, "paper's figure": paper, "our figure": ours, "scale tested": scale, status };
    }),
    distinct([...scaleWarnings(results), ...doubts, ...missing]),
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
