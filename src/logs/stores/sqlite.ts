import { chmodSync, copyFileSync, mkdtempSync, realpathSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Database } from "node-sqlite3-wasm";
import { isFile, unreadable } from "../../files/read";
import { refusal } from "../messages";
import { checkedSize, headOf } from "./binary";

const COPY_ATTEMPTS = 5;

export const isDatabase = (head: Buffer): boolean => head.toString("latin1", 0, 16) === "SQLite format 3\0";

/** A write-ahead log may grow while it is copied, but a checkpoint would put it out of step with the database. */
function copyWithLog(file: string, copy: string): void {
  for (let attempt = 0; attempt < COPY_ATTEMPTS; attempt++) {
    const before = statSync(file).mtimeMs;
    for (const suffix of ["", "-wal"]) {
      rmSync(copy + suffix, { force: true });
      if (!isFile(file + suffix)) continue;
      checkedSize(file + suffix);
      copyFileSync(file + suffix, copy + suffix);
      chmodSync(copy + suffix, 0o600);
    }
    if (statSync(file).mtimeMs === before) return;
  }
  throw refusal({ file }, "the database keeps changing while it is read. Try again when the run has ended.");
}

/** SQLite reads the missing end of a last page as zeros, with no error. */
function hasWholePages(file: string): boolean {
  const head = headOf(file);
  const written = head.length >= 18 ? head.readUInt16BE(16) : 0;
  return statSync(file).size % (written === 1 ? 65_536 : written) === 0;
}

/**
 * Works on a temporary copy: even to read, SQLite makes a lock beside a database and folds its log into it. It keeps no
 * checksums, so the structure of the pages is all that can be verified.
 */
export function withDatabase<T>(file: string, read: (database: Database) => T, verify = true): T {
  const { Database, SQLite3Error } = require("node-sqlite3-wasm") as typeof import("node-sqlite3-wasm");
  const folder = mkdtempSync(join(tmpdir(), "yardstick-store-"));
  const copy = join(folder, "store.db");
  let database: Database | undefined;
  try {
    copyWithLog(realpathSync(file), copy);
    if (!hasWholePages(copy)) throw new SQLite3Error("it is cut short");
    database = new Database(copy, { fileMustExist: true });
    // This build has no shared memory, which a write-ahead log needs in any other mode.
    database.exec("PRAGMA locking_mode = EXCLUSIVE");
    if (verify && database.get("PRAGMA quick_check(1)")?.quick_check !== "ok")
      throw new SQLite3Error("its pages do not agree");
    return read(database);
  } catch (error) {
    if (!(error instanceof SQLite3Error || error instanceof SyntaxError)) throw unreadable(file, error);
    const what = `the database is damaged or of an unknown version (${error.message})`;
    throw refusal({ file }, `${what}. Copy it again, with its -wal file if it has one.`);
  } finally {
    database?.close();
    rmSync(folder, { recursive: true, force: true });
  }
}

/** Each row's values, in the order of the query's columns. */
export function* select<Row extends unknown[]>(database: Database, query: string): Generator<Row> {
  const statement = database.prepare(query);
  try {
    for (const row of statement.iterate()) yield Object.values(row) as Row;
  } finally {
    statement.finalize();
  }
}

export function columnsOf(database: Database, table: string): string[] {
  return database.all("SELECT name FROM pragma_table_info(?)", table).map(({ name }) => String(name));
}

/** Both trackers have a table of this name. */
export function trackerOf(file: string): "mlflow database" | "trackio" | null {
  const columns = withDatabase(file, (database) => columnsOf(database, "metrics"), false);
  if (columns.includes("run_uuid")) return "mlflow database";
  return columns.includes("run_name") && columns.includes("metrics") ? "trackio" : null;
}
