/** Where in a folder the logs are. */

import { readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { isFile, isFolder } from "../files/read";
import { byName } from "./names";
import { isStore } from "./stores";

const LOG_FILE = /\.(jsonl?|ndjson|csv|tsv|log|txt|out)(\.gz)?$/i;
/** What libraries save beside a model, where a number is a setting and a word may be `loss`. */
const NO_LOG = /config|tokenizer|vocab|merges|tokens|args|params|requirements|metadata|\.index\.json$/i;
/** What a run's log is called in a folder of its own, best first. */
const RUN_LOGS = ["metrics.jsonl", "metrics.csv", "trainer_state.json", "progress.csv", "monitor.csv"];

/** A command's logs, tables before printed text. Of several `trainer_state.json`, the final one, else the latest. */
export function* placesToLook(folder: string, printedLog: string): Generator<string> {
  const names = isFolder(folder) ? (readdirSync(folder, { recursive: true }) as string[]) : [];
  if (names.includes("metrics.jsonl")) yield join(folder, "metrics.jsonl");
  const logs = names.filter((name) => LOG_FILE.test(name) && !NO_LOG.test(basename(name))).sort(byName);
  const states = logs.filter((name) => basename(name) === "trainer_state.json");
  // A checkpoint's state lacks what was logged after it, which a store has.
  const final = states.find((name) => !/checkpoint-\d/.test(name));
  if (final) yield join(folder, final);
  if (names.length > 0 && isStore(folder)) yield folder;
  if (states[0] && !final) yield join(folder, states.at(-1) as string);
  const order = (name: string) =>
    [/\.(jsonl|ndjson|csv|tsv)/i, /\.json/i, /./].findIndex((kind) => kind.test(name));
  const others = logs.filter((name) => name !== "metrics.jsonl" && !states.includes(name));
  for (const name of others.sort((a, b) => order(a) - order(b)))
    if (isFile(join(folder, name))) yield join(folder, name);
  yield printedLog;
}

/** A folder's own log, else each subfolder's and its files of JSON Lines, each with the name of its run. */
export function findRunLogs(dir: string): { name: string; file: string }[] {
  const logIn = (folder: string) => RUN_LOGS.map((name) => join(folder, name)).find(isFile);
  const names = logIn(dir) ? [""] : readdirSync(dir).filter((name) => !/^(\.|checkpoint-\d)/.test(name));
  return names.sort(byName).flatMap((name) => {
    const file = name.endsWith(".jsonl") ? join(dir, name) : logIn(join(dir, name));
    return file ? { name: name.replace(/\.jsonl$/, ""), file } : [];
  });
}
