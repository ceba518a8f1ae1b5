import type { Results, VerdictSeen } from "../core/results";
import { seedTasks } from "../core/tasks";
import { withLock } from "../files/lock";
import { compareStudy } from "../stats/study";
import { historyPath, readHistory, writeHistory } from "./history-file";

const READ_ONLY = new Set(["EACCES", "EPERM", "EROFS"]);

/**
 * Notes in `history.json` that these results' verdicts were shown, so that a later change of seeds or
 * margin is marked exploratory. Nothing is written when the folder is read-only or has the design already.
 */
export async function recordVerdictsSeen(dir: string, results: Results): Promise<void> {
  const look = lookAt(results);
  if (unseen(look, await readHistory(dir)).length === 0) return;
  await withLock(`${historyPath(dir)}.lock`, {}, async () => {
    const seen = await readHistory(dir);
    const comparisons = unseen(look, seen);
    if (comparisons.length > 0) writeHistory(dir, [...seen, { ...look, comparisons }]);
  }).catch((error: NodeJS.ErrnoException) => {
    if (!READ_ONLY.has(error.code ?? "")) throw error;
  });
}

/** The ids are those planned, not those done: finishing a fixed design in parts changes nothing. */
function lookAt(results: Results): VerdictSeen {
  const { plan } = results;
  const comparisons = compareStudy(results)
    .filter(({ n }) => n.reference > 0 && n.candidate > 0)
    .map(({ candidate, reference, verdict }) => {
      const runIds = [reference, candidate].flatMap((arm) => seedTasks(plan, arm).map(({ id }) => id));
      return { candidate, reference, verdict, runIds: runIds.sort() };
    });
  return { at: new Date().toISOString(), margin: plan.margin, comparisons };
}

function unseen(look: VerdictSeen, history: VerdictSeen[]): VerdictSeen["comparisons"] {
  const designs = history
    .filter(({ margin }) => margin === look.margin)
    .flatMap(({ comparisons }) => comparisons.map(({ runIds }) => runIds.join()));
  return look.comparisons.filter(({ runIds }) => runIds.length > 0 && !designs.includes(runIds.join()));
}
