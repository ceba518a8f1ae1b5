import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import type { Results } from "../core/results";
import { loadStudy } from "../design/load";
import { foldersOf, type Study } from "../design/study";

let last: { state: string; results: Results } | undefined;

/** The study, with the size and age of each file that its results are read from. */
function stateOf(study: Study): string {
  const files = foldersOf(study)
    .flatMap((folder) => [folder, join(folder, "runs"), join(folder, "probes")])
    .filter(existsSync)
    .flatMap((folder) => readdirSync(folder).map((name) => join(folder, name)))
    .filter((file) => /\.(json|csv)$/.test(file));
  const stats = files.map((file) => statSync(file, { throwIfNoEntry: false }));
  return JSON.stringify([study, files, stats.map((stat) => [stat?.size, stat?.mtimeMs])]);
}

/** `loadStudy` for a report, where each notebook asks anew. Each gets a copy, which it is free to change. */
export async function reloadStudy(study: Study): Promise<Results> {
  const state = stateOf(study);
  if (last?.state !== state) last = { state, results: await loadStudy(study) };
  return structuredClone(last.results);
}
