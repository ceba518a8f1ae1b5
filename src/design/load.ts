import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Results } from "../core/results";
import { loadOriginFolder } from "../logs/origin";
import { loadResults } from "../store/load";
import { readOutput } from "./command";
import { readInputs } from "./inputs";
import { planStudy, savePlanned } from "./planning";
import { baseDirOf, isRunnable, type Study } from "./study";

/** The results that a study has so far. It needs no Python, GPU or corpus, and writes only to `study.out`. */
export async function loadStudy(study: Study): Promise<Results> {
  if (!isRunnable(study)) {
    const hasPlan = existsSync(join(study.source, "plan.json"));
    return hasPlan ? loadResults(study.source, { readOutput }) : loadOriginFolder(study.source);
  }
  await savePlanned(study, planStudy(study, await readInputs(study)));
  return loadResults(study.out, { home: baseDirOf(study), readOutput });
}
