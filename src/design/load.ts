import type { Results } from "../core/results";
import { loadOriginFolder } from "../logs/origin";
import { loadResults, readPlan } from "../store/load";
import { finderOf } from "../store/store";
import { workloadOfPlan } from "../workloads";
import { readInputs } from "./inputs";
import { planStudy, savePlanned } from "./planning";
import { withSetAside } from "./set-aside";
import { baseDirOf, foldersOf, isRunnable, type Study } from "./study";

/** The results that a study has so far. It needs no Python, GPU or corpus, and writes only to `study.out`. */
export async function loadStudy(study: Study): Promise<Results> {
  if (!isRunnable(study)) {
    const plan = readPlan(study.source);
    return plan ? loadResults(study.source, workloadOfPlan(plan)) : loadOriginFolder(study.source);
  }
  const planned = planStudy(study, await readInputs(study));
  await savePlanned(study, planned);
  const results = await loadResults(study.out, {
    home: baseDirOf(study),
    readOutput: planned.workload.readOutput,
  });
  return withSetAside(results, finderOf(foldersOf(study)));
}
