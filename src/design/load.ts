import type { Results } from "../core/results";
import { loadOriginFolder } from "../logs/origin";
import { readHistory } from "../store/history";
import { loadResults, readPlan, readResults } from "../store/load";
import { finderOf } from "../store/store";
import { workloadOfPlan } from "../workloads";
import { readInputs } from "./inputs";
import { planStudy, savePlanned } from "./planning";
import { withSetAside } from "./set-aside";
import { foldersOf, isRunnable, type Study } from "./study";

/** The results that a study has so far. It needs no Python, GPU or corpus, and writes only to `study.out`. */
export async function loadStudy(study: Study): Promise<Results> {
  if (!isRunnable(study)) {
    const plan = readPlan(study.source);
    return plan ? loadResults(study.source, workloadOfPlan(plan).readOutput) : loadOriginFolder(study.source);
  }
  const inputs = await readInputs(study);
  const finder = finderOf(foldersOf(study));
  const planned = planStudy(study, inputs, finder);
  await savePlanned(study, planned);
  const results = readResults(planned.plan, finder, planned.workload.readOutput);
  return withSetAside({ ...results, history: readHistory(study.out) }, finder);
}
