/** Trackio keeps a row of JSON for each call of `log`: in a database for each project, or on network disks in files. */

import { parse } from "node:path";
import { readText } from "../../files/text";
import { parseJson, parsePythonJson } from "../numbers";
import { headOf } from "./binary";
import { addSettings, CUT_SHORT, type Draft, draft, leaves, type Reading } from "./reading";
import { columnsOf, isDatabase, select, withDatabase } from "./sqlite";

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
    const configs = new Map(
      columnsOf(database, "configs").length > 0
        ? select<[string, string]>(database, `SELECT ${idIn("configs")}, CAST(config AS TEXT) FROM configs`)
        : [],
    );
    const project = parse(file).name;
    const query = `SELECT ${idIn("metrics")} AS id, run_name, step, CAST(metrics AS TEXT) FROM metrics ORDER BY rowid`;
    for (const [id, run, step, json] of select<[string, string, number, string]>(database, query)) {
      const config = parsePythonJson(configs.get(id) ?? "null") as Call["config"];
      visit({ project, run, run_id: id, step, metrics: parsePythonJson(json), config });
      configs.delete(id);
    }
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
    addSettings(run, "", config);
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
