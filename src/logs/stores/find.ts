/** Finds stores. A file that the user names is told by its content; in a folder, by its name as well. */

import { readdirSync, realpathSync } from "node:fs";
import { basename, join } from "node:path";
import { orNull } from "../../core/errors";
import { isFile, isFolder } from "../../files/places";
import { checkLimit } from "../messages";
import { headOf } from "./binary";
import { isEventFile } from "./event-file";
import { isMetricFile, isRunFolder, readMlflowDatabases, readMlflowFiles, runAbove } from "./mlflow";
import type { Reading } from "./reading";
import { isDatabase, trackerOf } from "./sqlite";
import { readTensorBoard } from "./tensorboard";
import { isFragment, readTrackio } from "./trackio";
import { isWandbFile, readWandb } from "./wandb";

/** Trainers often report to several trackers at once, so of a folder's stores only the first kind is read. */
export const READERS = {
  tensorboard: readTensorBoard,
  wandb: readWandb,
  "mlflow database": readMlflowDatabases,
  mlflow: readMlflowFiles,
  trackio: readTrackio,
};

type Kind = keyof typeof READERS;
type Search = Generator<{ kind: Kind; path: string }, void, undefined>;

const STORE_FILE = /tfevents|\.(wandb|db|sqlite3?)$|^\d{8}\.jsonl$/;

function kindOf(file: string): Kind | null {
  const head = headOf(file);
  if (isDatabase(head)) return trackerOf(file);
  if (isEventFile(head)) return "tensorboard";
  return isWandbFile(head) ? "wandb" : isFragment(head) ? "trackio" : null;
}

/** Hidden folders include MLflow's `.trash`. */
const SKIPPED = /^(?:\.|node_modules$|site-packages$)/;

function* findInFolder(root: string, reading: Reading): Search {
  const seen = new Set<string>();
  const links: string[] = [];
  let entries = 0;

  function* visit(path: string, isDirectory: boolean): Search {
    const real = (isDirectory || (STORE_FILE.test(basename(path)) && isFile(path))) && realpathSync(path);
    if (!real || seen.has(real)) return;
    seen.add(real);
    if (!isDirectory) {
      const kind = kindOf(path);
      if (kind) return yield { kind, path };
      return reading.noteFile("Left out, as they are empty, unreadable or not what their names say", path);
    }
    const list = () => readdirSync(path, { withFileTypes: true }).filter(({ name }) => !SKIPPED.test(name));
    const inside = path === root ? list() : orNull(list);
    if (!inside) return reading.noteFile("Could not be opened", path);
    entries += inside.length;
    checkLimit(root, entries, "files");
    // The folder of an MLflow or W&B run may hold copies of other logs, as artifacts.
    if (inside.some((entry) => entry.name === "meta.yaml") && isRunFolder(path))
      return yield { kind: "mlflow", path };
    const isWandbRun = inside.some((entry) => /^run-.*\.wandb$/.test(entry.name));
    for (const entry of inside.sort((a, b) => (a.name < b.name ? -1 : 1))) {
      if (isWandbRun && entry.name === "files") continue;
      if (entry.isSymbolicLink()) links.push(join(path, entry.name));
      else yield* visit(join(path, entry.name), entry.isDirectory());
    }
  }

  yield* visit(root, true);
  // Last, so that a link such as `latest-run` neither repeats a run nor names it.
  for (const link of links) yield* visit(link, isFolder(link));
}

export function* findStores(reading: Reading): Search {
  const path = reading.root;
  if (runAbove(path) && (isFolder(path) || isFile(path))) yield { kind: "mlflow", path };
  else if (isFolder(path)) yield* findInFolder(path, reading);
  else if (isFile(path)) {
    const kind = kindOf(path) ?? (isMetricFile(headOf(path)) && "mlflow");
    if (kind) yield { kind, path };
  }
}
