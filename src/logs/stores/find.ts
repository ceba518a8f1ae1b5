/** Finds stores. A file that the user names is told by its content; in a folder, by its name as well. */

import { type Dirent, readdirSync, realpathSync } from "node:fs";
import { basename, join } from "node:path";
import { InputError } from "../../core/errors";
import { unreadable } from "../../files/faults";
import { isFile, isFolder } from "../../files/places";
import { whole } from "../../stats/words/numbers";
import { headOf } from "./binary";
import { isEventFile } from "./event-file";
import { isMetricFile, isRunFolder, runAbove } from "./mlflow";
import type { Reading } from "./reading";
import { isDatabase } from "./sqlite";
import { isWandbFile } from "./wandb";

const MAX_ENTRIES = 200_000;

type Kind = "events" | "wandb" | "mlflow" | "database";

export interface Found {
  kind: Kind;
  path: string;
}

const BINARY_FILES: { kind: Kind; name: RegExp; test: (head: Buffer) => boolean }[] = [
  { kind: "events", name: /tfevents/, test: isEventFile },
  { kind: "wandb", name: /\.wandb$/, test: isWandbFile },
  { kind: "database", name: /\.(?:db|sqlite3?)$/, test: isDatabase },
];

/** Hidden folders include MLflow's `.trash`. */
const SKIPPED = /^(?:\.|node_modules$|site-packages$)/;

function* findInFolder(root: string, reading: Reading): Generator<Found> {
  const seen = new Set<string>();
  const links: string[] = [];
  let entries = 0;

  function list(dir: string): Dirent[] {
    try {
      const found = readdirSync(dir, { withFileTypes: true }).filter(({ name }) => !SKIPPED.test(name));
      return found.sort((a, b) => (a.name < b.name ? -1 : 1));
    } catch (error) {
      if (dir === root) throw unreadable(dir, error);
      reading.noteFile("Could not be opened", dir);
      return [];
    }
  }

  function isNew(path: string): boolean {
    const real = realpathSync(path);
    return !seen.has(real) && Boolean(seen.add(real));
  }

  function* visit(path: string, name: string, isDirectory: boolean): Generator<Found> {
    if (!isDirectory) {
      const format = BINARY_FILES.find((binary) => binary.name.test(name));
      if (!format || !isFile(path) || !isNew(path)) return;
      if (format.test(headOf(path))) yield { kind: format.kind, path };
      else reading.noteFile("Left out, as they are empty, unreadable or not what their names say", path);
      return;
    }
    if (!isNew(path)) return;
    const inside = list(path);
    entries += inside.length;
    if (entries > MAX_ENTRIES) {
      throw new InputError(
        `${root}: over the limit of ${whole(MAX_ENTRIES)} files. Name the folder that holds the runs.`,
      );
    }
    // The folder of an MLflow or W&B run may hold copies of other logs, as artifacts.
    if (inside.some((entry) => entry.name === "meta.yaml") && isRunFolder(path)) {
      yield { kind: "mlflow", path };
      return;
    }
    const isWandbRun = inside.some((entry) => /^run-.*\.wandb$/.test(entry.name));
    for (const entry of inside) {
      if (isWandbRun && entry.name === "files") continue;
      if (entry.isSymbolicLink()) links.push(join(path, entry.name));
      else yield* visit(join(path, entry.name), entry.name, entry.isDirectory());
    }
  }

  yield* visit(root, "", true);
  // Last, so that a link such as `latest-run` neither repeats a run nor names it.
  for (const link of links) yield* visit(link, basename(link), isFolder(link));
}

/** `path` is absolute. */
export function* findStores(path: string, reading: Reading): Generator<Found> {
  if (runAbove(path) && (isFolder(path) || isFile(path))) yield { kind: "mlflow", path };
  else if (isFolder(path)) yield* findInFolder(path, reading);
  else if (isFile(path)) {
    const head = headOf(path);
    const kind = BINARY_FILES.find(({ test }) => test(head))?.kind ?? (isMetricFile(head) && "mlflow");
    if (kind) yield { kind, path };
  }
}
