import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { InputError } from "../../core/errors";
import { fetchHubFiles } from "../hub/fetch-files";
import { expandLocal } from "../patterns";
import type { Watch } from "../progress";
import { STANDARD_INPUT } from "./decode";

interface Origin extends Watch {
  dataset?: string;
  revision?: string;
}

/** Local paths for each group of names: downloaded if a dataset is named, with folders opened if not. */
export async function findInputs(groups: string[][], origin: Origin): Promise<string[][]> {
  const { dataset, revision } = origin;
  if (revision && !dataset) throw new InputError("--revision needs --dataset.");
  const found = dataset
    ? await fetchHubFiles({ repo: { type: "dataset", name: dataset }, revision }, groups, origin)
    : await Promise.all(groups.map(findLocal));
  const seen = new Set<string>();
  for (const file of found.flat()) {
    if (seen.has(file)) throw new InputError(`${file} is named twice. Name each file once.`);
    seen.add(file);
  }
  return found;
}

async function findLocal(names: string[]): Promise<string[]> {
  const files: string[][] = [];
  for (const name of names) {
    if (name === STANDARD_INPUT) files.push([name]);
    else for (const path of await expandLocal([name], process.cwd())) files.push(await filesAt(path));
  }
  return files.flat();
}

/** The file itself, or all that a folder holds apart from hidden files, in a fixed order. */
async function filesAt(path: string): Promise<string[]> {
  if (!(await stat(path).catch(() => undefined))?.isDirectory()) return [path];
  const files: string[][] = [];
  for (const name of (await readdir(path)).sort()) {
    if (!name.startsWith(".")) files.push(await filesAt(join(path, name)));
  }
  return files.flat();
}
