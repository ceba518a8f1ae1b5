import { readdirSync } from "node:fs";
import { join } from "node:path";
import { InputError } from "../../core/errors";
import { isFolder } from "../../files/places";
import { fetchHubFiles } from "../hub/fetch-files";
import { expandLocal, matchNames } from "../patterns";
import type { Watch } from "../progress";
import { STANDARD_INPUT } from "./decode";

/** Local paths for each group of names: downloaded if a dataset is named, with folders opened if not. */
export async function findInputs(
  groups: string[][],
  origin: Watch & { dataset?: string; revision?: string },
): Promise<string[][]> {
  const { dataset, revision } = origin;
  if (revision && !dataset) throw new InputError("--revision needs --dataset.");
  const found = dataset
    ? await fetchHubFiles({ repo: { type: "dataset", name: dataset }, revision }, groups, origin)
    : groups.map((names) => names.flatMap(findLocal));
  const seen = new Set<string>();
  for (const file of found.flat()) {
    if (seen.has(file)) throw new InputError(`${file} is named twice. Name each file once.`);
    seen.add(file);
  }
  return found;
}

function findLocal(name: string): string[] {
  return name === STANDARD_INPUT ? [name] : expandLocal([name], process.cwd()).flatMap(filesAt);
}

/** The file itself, or all that a folder holds apart from hidden files, in a fixed order. */
function filesAt(path: string): string[] {
  if (!isFolder(path)) return [path];
  return matchNames("*", readdirSync(path)).flatMap((name) => filesAt(join(path, name)));
}
