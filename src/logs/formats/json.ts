/** JSON as Python writes it, with bare `NaN` and `Infinity`, or as people edit it, with a trailing comma. */

import { InputError } from "../../core/errors";
import { isObject, type JsonObject } from "../../files/read";

/** Strings are matched too, so that nothing inside one is touched. */
const LAX_TOKENS = /"[^"\\]*(?:\\.[^"\\]*)*"?|-?Infinity|NaN|,(?=\s*[}\]])/g;
const DEEPEST_FIELD = 4;

function parseStrict(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function toStrict(token: string): string {
  if (token === ",") return "";
  return token.startsWith('"') ? token : `"${token}"`;
}

/** Non-finite numbers come back as the strings `NaN`, `Infinity` and `-Infinity`. Undefined if it is not JSON. */
export function parseJson(text: string): unknown {
  return parseStrict(/NaN|Infinity|,\s*[}\]]/.test(text) ? text.replace(LAX_TOKENS, toStrict) : text);
}

export function damagedJson(file: string): InputError {
  return new InputError(`${file}: the JSON is cut or damaged. Copy it again once its writer has finished.`);
}

/** An object's plain values as cells; nested ones are named like `train/loss`. */
export function fieldsOf(object: JsonObject, path: string[] = []): [name: string, cell: string][] {
  return Object.entries(object).flatMap(([key, value]): [string, string][] => {
    if (isObject(value)) return path.length < DEEPEST_FIELD ? fieldsOf(value, [...path, key]) : [];
    if (value === null || Array.isArray(value)) return [];
    return [[[...path, key].join("/"), String(value).trim()]];
  });
}
