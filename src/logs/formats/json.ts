/** JSON as Python writes it, with bare `NaN` and `Infinity`. */

import { InputError } from "../../errors";

export type JsonObject = Record<string, unknown>;

const STRING_OR_NON_FINITE = /"[^"\\]*(?:\\.[^"\\]*)*"?|-?Infinity|NaN/g;
const DEEPEST_FIELD = 4;

/** Non-finite numbers come back as the strings `NaN`, `Infinity` and `-Infinity`. Undefined if it is not JSON. */
export function parseJson(text: string): unknown {
  const strict = /NaN|Infinity/.test(text)
    ? text.replace(STRING_OR_NON_FINITE, (token) => (token.startsWith('"') ? token : `"${token}"`))
    : text;
  try {
    return JSON.parse(strict);
  } catch {
    return undefined;
  }
}

export function damagedJson(file: string): InputError {
  return new InputError(`${file}: the JSON is cut or damaged. Copy it again once its writer has finished.`);
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** An object's plain values as cells; nested ones are named like `train/loss`. */
export function fieldsOf(object: JsonObject, path: string[] = []): [name: string, cell: string][] {
  return Object.entries(object).flatMap(([key, value]): [string, string][] => {
    if (isObject(value)) return path.length < DEEPEST_FIELD ? fieldsOf(value, [...path, key]) : [];
    if (value === null || Array.isArray(value)) return [];
    return [[[...path, key].join("/"), String(value).trim()]];
  });
}
