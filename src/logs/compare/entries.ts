/** The runs picked for a comparison, each with its chosen losses and what was noted on the way. */

import { InputError } from "../../core/errors";
import type { Run } from "../../core/results";
import { bothSides, mapSides } from "../../stats/entries";
import type { Sides } from "../../stats/types";
import { listNames } from "../messages";
import { toRun } from "../runs";
import type { Axis } from "../types";
import { type Choice, pickLosses } from "./pick-losses";
import { labelRuns, type Picked, pickRuns } from "./pick-runs";

export interface Entry {
  picked: Picked;
  choice: Choice;
  run: Run;
  notes: string[];
}

export const COUNTS: Record<Axis, string> = {
  step: "steps",
  epoch: "epochs",
  entry: "log entries",
  final: "nothing",
};

export const isListed = ({ picked }: Entry) => picked.log.axis === "final";

export function readEntries(files: Sides<string[]>, metric: string | undefined): Sides<Entry[]> {
  const picks = pickRuns(files, metric);
  const labels = labelRuns(bothSides(picks));
  const entries = mapSides(picks, (side) =>
    side.map((picked): Entry => {
      const notes = [...picked.log.notes];
      const choice = pickLosses(picked, metric, notes);
      const run = toRun(picked.run, labels.get(picked.run) as string, choice);
      // The last 100 epochs or entries are often the whole run.
      if (picked.log.axis !== "step") run.trainIsMean = true;
      return { picked, choice, notes, run };
    }),
  );
  checkAxes(bothSides(entries).filter((entry) => !isListed(entry)));
  return entries;
}

function checkAxes(entries: Entry[]): void {
  const byAxis = new Map(
    entries.map(({ picked: { log } }) => [log.axis, `${log.file}: ${COUNTS[log.axis]}`]),
  );
  if (byAxis.size < 2) return;
  throw new InputError(
    `The logs count different things, so they share no step. Give logs of one kind, or lists of final losses.${listNames([...byAxis.values()])}`,
  );
}

/** The arms' own names where the logs record them. */
export function nameSides(entries: Sides<Entry[]>): Sides<string> {
  const { reference, candidate } = mapSides(entries, (side) => {
    const arms = new Set(side.map(({ picked }) => picked.run.arm));
    return arms.size === 1 ? [...arms][0] : undefined;
  });
  if (reference && candidate && reference !== candidate) return { reference, candidate };
  return { reference: "reference", candidate: "candidate" };
}
