/** The original driver's `results.json` and `mem_sweep.json`. */

import type { Imported } from "../../core/results";
import { isObject, type JsonObject } from "../../files/read";

const isResults = (document: unknown): document is JsonObject =>
  isObject(document) && isObject(document.stages);

const isProbe = (row: unknown) => isObject(row) && "variant" in row && "model" in row && !("step" in row);

const isSweep = (document: unknown): document is JsonObject[] =>
  Array.isArray(document) && document.length > 0 && document.every(isProbe);

export const isDriverFile = (document: unknown): boolean => isResults(document) || isSweep(document);

const objectOrEmpty = (value: unknown): JsonObject => (isObject(value) ? value : {});

export interface Job extends Pick<Imported, "environment" | "probes" | "failures"> {
  /** Each run's summary, or why it has none, by name. */
  listed: JsonObject;
}

/** The first document of each kind counts. */
export function readJob(documents: unknown[]): Job {
  const results = documents.find(isResults) ?? {};
  const sweep = [...documents, results.mem_sweep].find(isSweep) ?? [];
  const listed = objectOrEmpty(results.gpt_arms);
  const stages = Object.entries(objectOrEmpty(results.stages));
  return {
    listed,
    environment: {
      ...objectOrEmpty(results.env),
      ...(results.sha ? { flashoptim_commit: results.sha } : {}),
    },
    probes: sweep.filter((row) => !("exit" in row)),
    failures: [
      ...stages.flatMap(([name, entry]) => failureOf(`stage ${name}`, entry)),
      ...sweep.flatMap((row) => failureOf(`probe ${row.model} ${row.variant}`, row)),
      ...Object.entries(listed).flatMap(([name, entry]) => failureOf(name, entry)),
    ],
  };
}

function failureOf(name: string, entry: unknown): Imported["failures"] {
  if (!isObject(entry)) return [];
  if ("skipped" in entry) return [{ name, status: "skipped", message: String(entry.skipped) }];
  if (entry.status === "FAIL") return [{ name, status: "failed", message: String(entry.error ?? "") }];
  if (!("exit" in entry)) return [];
  const lastLine = String(entry.stderr ?? "")
    .trim()
    .split("\n")
    .at(-1);
  return [{ name, status: "failed", message: `exit code ${entry.exit}${lastLine ? `: ${lastLine}` : ""}` }];
}
