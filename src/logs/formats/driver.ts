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

/** The first document of each kind counts. `listed` has each run's summary, or why it has none, by name. */
export function readJob(documents: unknown[]) {
  const { stages, gpt_arms, mem_sweep, env, sha } = documents.find(isResults) ?? {};
  const sweep = [...documents, mem_sweep].find(isSweep) ?? [];
  const listed = objectOrEmpty(gpt_arms);
  const environment = { ...objectOrEmpty(env), ...(sha ? { flashoptim_commit: sha } : {}) };
  const failures = [
    ...Object.entries(objectOrEmpty(stages)).flatMap(([name, entry]) => failureOf(`stage ${name}`, entry)),
    ...sweep.flatMap((row) => failureOf(`probe ${row.model} ${row.variant}`, row)),
    ...Object.entries(listed).flatMap(([name, entry]) => failureOf(name, entry)),
  ];
  return { listed, environment, probes: sweep.filter((row) => !("exit" in row)), failures };
}

function failureOf(name: string, entry: unknown): Imported["failures"] {
  const { skipped, status, error, exit, stderr } = objectOrEmpty(entry);
  if (skipped !== undefined) return [{ name, status: "skipped", message: String(skipped) }];
  if (status === "FAIL") return [{ name, status: "failed", message: String(error ?? "") }];
  const lastLine = `${stderr ?? ""}`.trim().split("\n").at(-1);
  const message = `exit code ${exit}${lastLine ? `: ${lastLine}` : ""}`;
  return exit === undefined ? [] : [{ name, status: "failed", message }];
}
