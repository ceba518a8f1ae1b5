/** What was unclear in the logs, and how they were read. */

import { between, TRAIN_WINDOW } from "../stats/series";
import { bothSides } from "../stats/sides";
import { metricLabel } from "../stats/words/metric";
import { distinct, whole } from "../stats/words/numbers";
import type { Findings, Sample } from "./check";

const MOST_NOTES = 5;

export function* importedLog({ runs, notes, series, steps, judged, scores }: Sample): Findings {
  const all = bothSides(runs);
  for (const cause of notes) yield { cause };
  for (const note of distinct(all.flatMap((run) => run.notes)).slice(0, MOST_NOTES)) {
    const [first, ...others] = all.filter((run) => run.notes.includes(note));
    const whose = `${others.length > 0 ? `${others.length + 1} runs, such as ` : ""}${first?.label}`;
    yield { cause: `In the logs of ${whose}: ${note}` };
  }
  if (!steps) return;
  const step = steps.reference;
  const curves = [...scores.keys()].filter((run) => !run.listed);
  if (series === "train") {
    const brief = `The last ${TRAIN_WINDOW} steps are most of these runs, so the gap tells how fast they fell more than where they ended.`;
    if (step > 0 && step < 2 * TRAIN_WINDOW && !curves.some((run) => run.trainIsMean)) yield { cause: brief };
    const windows = curves.map(({ train }) => between(train, step - TRAIN_WINDOW, step).steps.join());
    const uneven =
      "The runs logged training loss at different steps. Each mean is over those that all have, if there are any.";
    if (distinct(windows).length > 1) yield { cause: uneven };
  }
  const cause = `Listed values are compared with the logs' ${series === "train" ? "training loss" : metricLabel(judged.name)} at step ${whole(step)}.`;
  if (curves.length > 0 && all.some((run) => run.listed)) yield { cause };
}
