/** The validation prompts on which two arms' generated answers score differently. */

import { group, mean } from "d3-array";
import { type Row, type TextTable, tableOf } from "../core/figure";
import type { Results } from "../core/results";
import { textTable } from "../plots/marks";
import { count, namedAt } from "../stats/words/numbers";
import { type DataFrame, tableFrame } from "./frames";

const SHOWN_FOR_EACH = 10;
const SHOWN_CHARACTERS = 300;

/** For each prompt that an arm answered: its answers over seeds, from worst to best. */
function answersOf({ runs }: Results, arm: string | null, scale: string | undefined, metric: string) {
  const answers = runs
    .filter((run) => run.arm === arm && run.scale === scale && run.role === "seed")
    .flatMap(({ record }) => record?.answers ?? [])
    .map((answer) => ({ ...answer, score: answer.scores[metric] ?? Number.NaN }))
    .sort((a, b) => a.score - b.score);
  return group(answers, ({ row, prompt }) => `${row} ${prompt}`);
}

const meanScore = (answers: { score: number }[]): number => mean(answers, ({ score }) => score) ?? Number.NaN;

/** The first judged metric that scores answers. */
function scoreName({ plan }: Results): string {
  return plan.metrics.find(({ name }) => name !== "val_loss")?.name ?? "exact_match";
}

/** For each candidate, the widest differences first. */
function listDisagreements(results: Results, metric: string) {
  return results.plan.arms.map(({ name, reference, scale }) => {
    const theirs = answersOf(results, reference, scale, metric);
    const rows = [...answersOf(results, name, scale, metric)].flatMap(([key, ours]) => {
      const other = theirs.get(key) ?? [];
      const [score, otherScore] = [meanScore(ours), meanScore(other)];
      const gap = score - otherScore;
      if (!(Math.abs(gap) > 1e-9)) return [];
      const [own, others] = gap > 0 ? [ours.at(-1), other[0]] : [ours[0], other.at(-1)];
      return {
        ...{ candidate: namedAt(name, { scale }), reference, row: own?.row },
        ...{ prompt: own?.prompt, expected: own?.expected },
        ...{ reference_score: otherScore, candidate_score: score, gap },
        ...{ reference_output: others?.output, candidate_output: own?.output },
      };
    });
    return rows.sort((a, b) => Math.abs(b.gap) - Math.abs(a.gap) || (a.row ?? 0) - (b.row ?? 0));
  });
}

/**
 * One row for each candidate and validation prompt on which its score, in the mean of its seeds, is not its
 * reference's. The outputs are those of the seeds that differ most.
 */
export function disagreementsFrame(results: Results, metric = scoreName(results)): DataFrame {
  return tableFrame(tableOf(listDisagreements(results, metric).flat()));
}

function shorten(text = ""): string {
  const [letters, half] = [[...text], SHOWN_CHARACTERS / 2];
  if (letters.length <= SHOWN_CHARACTERS) return text;
  return `${letters.slice(0, half).join("")} … ${letters.slice(-half).join("")}`;
}

/** The prompts that one arm gets right and the other wrong; null for a study that generated no answers. */
export function disagreementsTable(results: Results, metric = scoreName(results)): TextTable | null {
  if (!results.runs.some(({ record }) => record?.answers)) return null;
  const all = listDisagreements(results, metric);
  const scored = (arm: string | null, score: number, output?: string): string =>
    `${arm} (${Number(score.toPrecision(3))}): ${shorten(output)}`;
  const rows: Row[] = all
    .flatMap((some) => some.slice(0, SHOWN_FOR_EACH))
    .map((one) => ({
      ...{ row: one.row, prompt: shorten(one.prompt), expected: shorten(one.expected) },
      reference: scored(one.reference, one.reference_score, one.reference_output),
      candidate: scored(one.candidate, one.candidate_score, one.candidate_output),
    }));
  const tallies = all.flatMap((some) => {
    const higher = some.filter(({ gap }) => gap > 0).length;
    if (!some[0]) return [];
    return `${some[0].candidate} scores higher than ${some[0].reference} on ${count(higher, "prompt")}, and lower on ${some.length - higher}.`;
  });
  const method = `In brackets: ${metric}, in the mean of each arm's seeds. The ${SHOWN_FOR_EACH} widest differences of each are shown. Seeds alone make some.`;
  const caption =
    rows.length > 0 ? [...tallies, method] : [`The arms have the same ${metric} on every prompt.`];
  return textTable("Where the arms disagree", caption, rows);
}
