/** Trackio keeps a row of JSON for each call of `log`: in a database for each project, or on network disks in files. */

import { parse } from "node:path";
import { readText } from "../../files/text";
import { parseJson } from "../formats/json";
import { parsePythonJson } from "../numbers";
import { CUT_SHORT, headOf } from "./binary";
import { type Draft, draft, type Reading } from "./reading";
import { addSettings, leaves } from "./settings";
import { columnsOf, forEachRow, isDatabase, withDatabase } from "./sqlite";

/** As in a fragment. */
interface Call {
  project: string;
  run: string;
  run_id?: string;
  step: number;
  metrics: unknown;
  config?: { _Group?: unknown };
  timestamp?: string;
}

export const isFragment = (head: Buffer) => /^\{"v": ?1, ?"kind": ?"\w+", ?"project"/.test(head.toString());

function callsInDatabase(file: string, visit: (call: Call) => void): void {
  withDatabase(file, (database) => {
    // Older versions know a run by its name alone.
    const idIn = (table: string) => (columnsOf(database, table).includes("run_id") ? "run_id" : "run_name");
    const configs = new Map<string, Call["config"]>();
    if (columnsOf(database, "configs").length > 0) {
      const query = `SELECT ${idIn("configs")} AS id, CAST(config AS TEXT) AS json FROM configs`;
      for (const { id, json } of database.all(query))
        configs.set(String(id), Object(parsePythonJson(String(json))));
    }
    const project = parse(file).name;
    forEachRow<{ id: string; run: string; step: number; json: string }>(
      database,
      `SELECT ${idIn("metrics")} AS id, run_name AS run, step, CAST(metrics AS TEXT) AS json FROM metrics ORDER BY rowid`,
      ({ id, run, step, json }) => {
        visit({ project, run, run_id: id, step, metrics: parsePythonJson(json), config: configs.get(id) });
        configs.delete(id);
      },
    );
  });
}

function callsInFragment(file: string, reading: Reading): Call[] {
  const records = readText(file).trim().split("\n").map(parseJson) as (Call & { kind: string })[];
  if (!records.every(Boolean)) reading.noteFile(CUT_SHORT, file);
  return records.filter((record) => record?.kind === "metric");
}

/** Fragments hold what has not yet been moved into the database. */
export function readTrackio(files: string[], reading: Reading): Draft[] {
  const runs = new Map<string, Draft>();
  const visit = ({ project, run: name, run_id: id = name, step, metrics, config }: Call) => {
    const key = `${project}/${id ?? name}`;
    const run = runs.get(key) ?? { ...draft(name), id, group: project };
    runs.set(key, run);
    if (config) addSettings(run.settings, "", config);
    if (typeof config?._Group === "string") run.group = config._Group;
    // Trackio renames a logged `step`, as it has its own.
    for (const [metric, value] of leaves("", metrics))
      reading.add(run, Number(step), metric.replace(/^__step$/, "step"), value);
  };
  const databases = files.filter((file) => isDatabase(headOf(file)));
  for (const file of databases) callsInDatabase(file, visit);
  const calls = files.flatMap((file) => (databases.includes(file) ? [] : callsInFragment(file, reading)));
  calls.sort((a, b) => Date.parse(a.timestamp ?? "") - Date.parse(b.timestamp ?? "") || 0).forEach(visit);
  return [...runs.values()];
}
