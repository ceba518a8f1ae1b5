/** Stores for tests: those that the trackers wrote (make_fixtures.py), and writers for runs of any shape. */

import { mkdirSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { crc32 } from "node:zlib";
import { buf as crc32c } from "crc-32/crc32c";
import { Database } from "node-sqlite3-wasm";
import picomatch from "picomatch";
import { Writer } from "protobufjs";
import { extract } from "tar";
import { scratchFolder, write } from "../../../testing/scratch";
import type { readStore } from "..";
import { metricsOf } from "../reading";

export function fixture(writer: string): string {
  const cwd = scratchFolder();
  extract({ file: join(__dirname, `${writer}.tar.gz`), cwd, sync: true });
  return cwd;
}

export function filesIn(dir: string, glob = "**"): string[] {
  const matches = picomatch(glob, { dot: true });
  const names = readdirSync(dir, { recursive: true, encoding: "utf8" }).filter((name) => matches(name));
  return names.sort().map((name) => join(dir, name));
}

export type Row = [name: string, step: number, value: number];

export interface MadeRun {
  name: string;
  seed: number;
  rows: Row[];
}

/** Each run's series, as written: the tracker's own steps and the values, by name. */
export function curvesOf({
  runs,
}: ReturnType<typeof readStore>): Record<string, Record<string, [number[], number[]]>> {
  return Object.fromEntries(
    runs.map((run) => {
      const steps = run.table.column("_step").values;
      const curves = metricsOf(run).map(({ name, rows, values }) => [
        name,
        [[...rows.toArray()].map((row) => steps.at(row)), [...values.toArray()]],
      ]);
      return [run.name, Object.fromEntries(curves)];
    }),
  );
}

const field = (number: number, wire: number) => Writer.create().uint32((number << 3) | wire);
const integer = (number: number, value: number) => field(number, 0).int64(value).finish();
const double = (number: number, value: number) => field(number, 1).double(value).finish();
const float = (number: number, value: number) => field(number, 5).float(value).finish();
const nested = (number: number, ...parts: (string | Uint8Array)[]) =>
  field(number, 2)
    .bytes(Buffer.concat(parts.map((part) => Buffer.from(part))))
    .finish();

function littleEndian(value: number, bytes: number): Buffer {
  const buffer = Buffer.alloc(8);
  buffer.writeBigUInt64LE(BigInt(value));
  return buffer.subarray(0, bytes);
}

/** Event number `n` is written at `time + n`. Text is stored as `add_text` stores it. */
export function eventBytes(rows: Row[], { time = 1, texts = {} as Record<string, string> } = {}): Buffer {
  const entries = [
    ...Object.entries(texts).map(([tag, text]) =>
      nested(5, nested(1, nested(1, tag), nested(8, nested(8, text)))),
    ),
    ...rows.map(([tag, step, value]) =>
      Buffer.concat([integer(2, step), nested(5, nested(1, nested(1, tag), float(2, value)))]),
    ),
  ];
  const checked = (bytes: Buffer) => {
    const sum = crc32c(bytes) >>> 0;
    return [
      bytes,
      littleEndian((Math.floor(sum / 2 ** 15) + (sum % 2 ** 15) * 2 ** 17 + 0xa282ead8) % 2 ** 32, 4),
    ];
  };
  return Buffer.concat(
    [nested(3, "brain.Event:2"), ...entries].flatMap((entry, at) => {
      const event = Buffer.concat([double(1, time + at), entry]);
      return [...checked(littleEndian(event.length, 8)), ...checked(event)];
    }),
  );
}

const item = (key: string, json: string) => nested(1, nested(1, key), nested(16, json));

/** Records as writers before the Go service made them: a key, and its whole value as Python's JSON. */
export const wandb = {
  run: (id: string, { started = 1, seed = 0, rewindTo = -1 } = {}) =>
    nested(
      17,
      nested(1, id),
      nested(4, item("seed", String(seed))),
      nested(17, integer(1, started)),
      rewindTo < 0 ? "" : nested(23, nested(1, id), double(2, rewindTo)),
    ),
  row: (step: number, values: Record<string, number | string>) =>
    nested(2, ...Object.entries({ ...values, _step: step }).map(([key, json]) => item(key, String(json)))),
  stepMetric: (glob: string, step: string) => nested(12, nested(2, glob), nested(4, step)),
  output: (length: number) => nested(13, "x".repeat(length)),
  exit: (code: number) => nested(18, integer(1, code)),
};

export function wandbBytes(records: Uint8Array[]): Buffer {
  const parts: Uint8Array[] = [Buffer.from(":W&B\xe1\xbe\0", "latin1")];
  let left = 32_768 - 7;
  for (const record of records) {
    for (let at = 0, isFirst = true; isFirst || at < record.length; isFirst = false) {
      if (left < 7) {
        parts.push(Buffer.alloc(left));
        left = 32_768;
      }
      const chunk = record.subarray(at, at + left - 7);
      at += chunk.length;
      left -= 7 + chunk.length;
      const kind = at === record.length ? (isFirst ? 1 : 4) : isFirst ? 2 : 3;
      const body = Buffer.concat([Buffer.of(kind), chunk]);
      parts.push(littleEndian(crc32(body), 4), littleEndian(chunk.length, 2), body);
    }
  }
  return Buffer.concat(parts);
}

export function writeDatabase(
  file: string,
  schema: string,
  fill: (database: Database) => void = () => {},
): string {
  mkdirSync(dirname(file), { recursive: true });
  const database = new Database(file);
  database.exec(`PRAGMA synchronous = OFF; BEGIN; ${schema}`);
  fill(database);
  database.exec("COMMIT");
  database.close();
  return file;
}

/** The schema of versions without run ids. */
export const TRACKIO_SCHEMA =
  "CREATE TABLE metrics (id INTEGER PRIMARY KEY, run_name, step, metrics); CREATE TABLE configs (run_name, config);";

const MLFLOW_SCHEMA = `
  CREATE TABLE experiments (experiment_id, name, lifecycle_stage); INSERT INTO experiments VALUES (0, 'all', 'active');
  CREATE TABLE runs (run_uuid, name, status, start_time, lifecycle_stage, experiment_id);
  CREATE TABLE tags (key, value, run_uuid); CREATE TABLE params (key, value, run_uuid);
  CREATE TABLE metrics (key, value FLOAT, run_uuid, step, is_nan);`;

export const WRITERS: Record<string, (dir: string, runs: MadeRun[]) => void> = {
  tensorboard(dir, runs) {
    for (const { name, seed, rows } of runs) {
      const texts = { "args/text_summary": JSON.stringify({ seed }) };
      write(join(dir, name, "events.out.tfevents.9"), eventBytes(rows.slice(0, 3), { texts }));
      write(join(dir, name, "events.out.tfevents.10"), eventBytes(rows.slice(3), { time: 100 }));
    }
  },
  wandb(dir, runs) {
    for (const { name, seed, rows } of runs) {
      const records = rows.flatMap(([key, step, value]) => [
        wandb.row(step, { [key]: value }),
        wandb.output(step % 40_000),
      ]);
      write(join(dir, name, `run-${name}.wandb`), wandbBytes([wandb.run(name, { seed }), ...records]));
    }
  },
  "mlflow files"(dir, runs) {
    for (const [id, { name, seed, rows }] of runs.entries()) {
      write(join(dir, "0", `${id}`, "meta.yaml"), `run_id: '${id}'\nrun_name: ${JSON.stringify(name)}\n`);
      write(join(dir, "0", `${id}`, "params", "seed"), String(seed));
      for (const metric of new Set(rows.map(([key]) => key))) {
        const lines = rows
          .filter(([key]) => key === metric)
          .map(([, step, value]) => `1900000000000 ${value} ${step}\n`.replace("inity", "").toLowerCase());
        write(join(dir, "0", `${id}`, "metrics", metric), lines.join(""));
      }
    }
  },
  "mlflow database"(dir, runs) {
    writeDatabase(join(dir, "mlflow.db"), MLFLOW_SCHEMA, (database) => {
      for (const [id, { name, seed, rows }] of runs.entries()) {
        database.run("INSERT INTO runs VALUES (?, ?, 'FINISHED', 0, 'active', 0)", [`${id}`, name]);
        database.run("INSERT INTO params VALUES ('seed', ?, ?)", [`${seed}`, `${id}`]);
        for (const [key, step, value] of rows) {
          const stored = Math.max(-Number.MAX_VALUE, Math.min(Number.MAX_VALUE, value || 0));
          database.run("INSERT INTO metrics VALUES (?, ?, ?, ?, ?)", [
            key,
            stored,
            `${id}`,
            step,
            Number.isNaN(value),
          ]);
        }
      }
    });
  },
  trackio(dir, runs) {
    writeDatabase(join(dir, "project.db"), TRACKIO_SCHEMA, (database) => {
      for (const { name, seed, rows } of runs) {
        database.run("INSERT INTO configs VALUES (?, ?)", [name, JSON.stringify({ seed })]);
        for (const [key, step, value] of rows) {
          const json = JSON.stringify({ [key]: Number.isFinite(value) ? value : String(value) });
          database.run("INSERT INTO metrics VALUES (NULL, ?, ?, ?)", [name, step, json]);
        }
      }
    });
  },
};
