/** What a comparison says of fine-tuning: the gain to read a gap against, and doubts about the data. */

import type { Corpus } from "../core/plan";
import type { Run } from "../core/results";
import { mean } from "./moments";
import { valueAt } from "./series";
import { bothSides, mapSides } from "./sides";
import type { Findings, Sides, Warning } from "./types";
import { distinct, figure, percent, whole } from "./words/numbers";

/** Each side's validation loss before training, and by how much the reference lowered its own. NaN in pretraining. */
function gainOf({ runs: ends }: Findings, runs: Sides<Run[]>): { before: Sides<number>; gain: number } {
  const before = mapSides(runs, (side) =>
    mean(side.flatMap(({ record, val }) => (record?.examples ? (valueAt(val, 0) ?? []) : []))),
  );
  return { before, gain: before.reference - mean(ends.reference.flatMap(({ loss }) => loss ?? [])) };
}

export function describeGain(findings: Findings, runs: Sides<Run[]>): string[] {
  const { reference, candidate, gap } = findings;
  const { before, gain } = gainOf(findings, runs);
  if (!Number.isFinite(gain)) return [];
  const [theirs, ours] = [before.reference, before.candidate].map((loss) => loss.toFixed(4));
  const isOwn = ours !== theirs && Number.isFinite(before.candidate);
  const start = `Before training, the validation loss was ${theirs}${isOwn ? ` for ${reference} and ${ours} for ${candidate}` : ""}.`;
  if (gain <= 0)
    return [`${start} Fine-tuning did not lower it: ${reference} ended ${figure(-gain)} higher.`];
  const share = gap === null ? "" : `, and the gap is ${percent(Math.abs(gap) / gain)} of that`;
  return [`${start} ${reference} lowered it by ${figure(gain)}${share}.`];
}

export function warnOfSmallGain(findings: Findings, runs: Sides<Run[]>): Warning[] {
  const { reference, margin } = findings;
  if (!(gainOf(findings, runs).gain <= margin)) return [];
  const message =
    `Fine-tuning lowered the validation loss of ${reference} by less than the margin of ${margin}, so an arm that ` +
    "learns nothing would pass. Tune the learning rate, or train longer.";
  return [{ code: "wide-margin", message }];
}

/** Why these runs' losses cannot be compared, to follow "they are scored"; null if they can. */
export function findOtherTokens(runs: Run[]): string | null {
  const digests = distinct(runs.flatMap(({ record }) => record?.examples?.val_digest ?? []));
  return digests.length > 1 ? "with different tokenizers or chat templates" : null;
}

export function warnOfOverlap(corpus: Corpus | null | undefined): Warning[] {
  if (!corpus?.overlap) return [];
  const { rows, first } = corpus.overlap;
  const message =
    `${whole(rows)} of the ${whole(corpus.val.rows ?? 0)} validation rows also ${rows === 1 ? "occurs" : "occur"} in ` +
    `training, the first at ${first}. The loss on those rewards memorising: remove them.`;
  return [{ code: "validation-overlap", message }];
}

export function warnOfCuts(runs: Sides<Run[]>): Warning[] {
  const messages = bothSides(runs).flatMap(({ record }) => {
    if (!record?.examples) return [];
    const { train, val } = record.examples;
    const of = (key: "cut" | "dropped") =>
      `${whole(train[key])} of ${whole(train.rows)} training rows and ${whole(val[key])} of ${whole(val.rows)} validation rows`;
    return [
      train.cut + val.cut > 0 &&
        `At a context of ${whole(record.task.recipe.context)} tokens, ${of("cut")} were cut.`,
      train.dropped + val.dropped > 0 &&
        `At a context of ${whole(record.task.recipe.context)} tokens, ${of("dropped")} were left out, as their answer starts beyond it.`,
    ].flatMap((message) => message || []);
  });
  return distinct(messages).map((message) => ({ code: "cut-rows", message }));
}
