/** Trackio keeps a database for each project, with a row of JSON for each call of `log`. */

import { parse } from "node:path";
import type { Database } from "node-sqlite3-wasm";
import { parsePythonJson } from "../numbers";
import { History } from "./history";
import type { Draft, Reading } from "./reading";
import { addSettings, leaves } from "./settings";
import { columnsOf, forEachRow } from "./sqlite";

export function readTrackio(database: Database, file: string, reading: Reading): Draft[] {
  // Older versions know a run by its name alone.
  const idIn = (table: string) => (columnsOf(database, table).includes("run_id") ? "run_id" : "run_name");
  const runs = new Map<string, Omit<Draft, "series"> & { history: History }>();
  const project = parse(file).name;

  forEachRow<{ run: string; name: string; step: number; json: string }>(
    database,
    `SELECT ${idIn("metrics")} AS run, run_name AS name, step, CAST(metrics AS TEXT) AS json FROM metrics ORDER BY rowid`,
    ({ run: id, name, step, json }) => {
      const run = runs.get(id) ?? {
        id,
        name,
        group: project,
        settings: new Map(),
        history: new History(reading),
      };
      runs.set(id, run);
      run.history.addRow(Number(step), leaves("", parsePythonJson(json)));
    },
  );
  if (columnsOf(database, "configs").length > 0) {
    forEachRow<{ run: string; json: string }>(
      database,
      `SELECT ${idIn("configs")} AS run, CAST(config AS TEXT) AS json FROM configs`,
      ({ run: id, json }) => {
        const [run, config] = [runs.get(id), Object(parsePythonJson(json))];
        if (!run) return;
        addSettings(run.settings, "", config);
        if (typeof config._Group === "string") run.group = config._Group;
      },
    );
  }
  return [...runs.values()].map(({ history, ...run }) => ({
    ...run,
    series: new Map(history.series().map((series) => [series.name, series])),
  }));
}
