/** What was unclear in the logs, and how they were read. */

import { between, TRAIN_WINDOW } from "../stats/series";
import { bothSides } from "../stats/sides";
import { metricLabel } from "../stats/words/metric";
import { distinct, whole } from "../stats/words/numbers";
import type { Check } from "./check";

const MOST_NOTES = 5;

export const importedLog: Check = {
  code: "imported-log",
  blocks: null,
  find({ runs, notes, series, steps, judged, scores }) {
    const all = bothSides(runs);
    const own = distinct(all.flatMap((run) => run.notes)).map((note) => {
      const [first, ...others] = all.filter((run) => run.notes.includes(note));
      return `In the logs of ${others.length > 0 ? `${others.length + 1} runs, such as ` : ""}${first?.label}: ${note}`;
    });
    const step = steps?.reference ?? 0;
    const curves = [...scores.keys()].filter((run) => !run.listed);
    const windows = curves.map(({ train }) => between(train, step - TRAIN_WINDOW, step).steps.join());
    const isBrief = step > 0 && step < 2 * TRAIN_WINDOW && !curves.some((run) => run.trainIsMean);
    return [
      ...notes,
      ...own.slice(0, MOST_NOTES),
      series === "train" &&
        isBrief &&
        `The last ${TRAIN_WINDOW} steps are most of these runs, so the gap tells how fast they fell more than where they ended.`,
      series === "train" &&
        steps &&
        distinct(windows).length > 1 &&
        "The runs logged training loss at different steps. Each mean is over those that all have, if there are any.",
      steps &&
        curves.length > 0 &&
        all.some((run) => run.listed) &&
        `Listed values are compared with the logs' ${series === "train" ? "training loss" : metricLabel(judged.name)} at step ${whole(step)}.`,
    ];
  },
};
