/** The rows in a JSON object: lists side by side, by split or by run, or values keyed by their step. */

import { isObject, type JsonObject } from "../../files/read";
import { count } from "../../stats/words/numbers";
import { groupBy, type Request } from "../log";
import { quote, refusal } from "../messages";
import { about, isAsked, isCounter } from "../names";
import { areSteps } from "../numbers";

const DEEPEST_LIST = 4;

/** An array, or an object keyed by whole numbers. Its names are its own, or its items' keys after it. */
type List = ReturnType<typeof toList>;

/** The `keys` are places in an array, steps, or numbers that might be steps or seeds. */
function toList(path: string[], items: [key: string, item: unknown][], keys: "index" | "step" | "key") {
  const inner = new Set(items.flatMap(([, item]) => (isObject(item) ? Object.keys(item) : [])));
  const names = inner.size > 0 ? [...inner].map((key) => [...path, key].join("/")) : [path.join("/")];
  return { path, items, names, keys };
}

function listsIn(value: unknown, path: string[]): List[] {
  if (typeof value !== "object" || value === null || path.length > DEEPEST_LIST) return [];
  const items = Object.entries(value);
  const isPair = (item: unknown) => Array.isArray(item) && item.length === 2;
  if (Array.isArray(value))
    return [value.every(isPair) ? toList(path, value, "step") : toList(path, items, "index")];
  if (items.length > 0 && items.every(([key]) => /^\d+$/.test(key)))
    return [toList(path, items, areSteps(items.map(([key]) => Number(key))) ? "step" : "key")];
  // Megatron's golden values are under `values`; older files list them from `start_step`.
  const { values, start_step: start, step_interval: interval } = value as JsonObject;
  if (interval === undefined) return items.flatMap(([key, inner]) => listsIn(inner, [...path, key]));
  const stepAt = (key: string) =>
    Array.isArray(values) ? `${Number(start) + Number(key) * Number(interval)}` : key;
  const steps = Object.entries(Object(values)).map(([key, item]): [string, unknown] => [stepAt(key), item]);
  return [toList(path, steps, "step")];
}

const hasScore = (request: Request, names: string[]) =>
  names.some((name) => about(name).isMetric || about(name).isUnnamed || isAsked(request, name));

/** Lists that stand side by side, joined by their keys. An array of another length cannot be matched with the rest. */
function joinLists(request: Request, all: List[]): JsonObject[] {
  const metrics = all.filter(({ names }) => hasScore(request, names));
  const counter = all.find(({ names }) => names.some(isCounter));
  const asked = all.find(({ names }) => names.some((name) => isAsked(request, name)));
  const lead = (asked ?? counter ?? metrics[0] ?? all[0]) as List;
  const lists = all.filter(
    (one) => one.items.length === lead.items.length || (one.keys !== "index" && metrics.includes(one)),
  );
  const uneven = metrics.find((list) => !lists.includes(list));
  if (uneven && !asked) {
    const what = `${quote(uneven.path.join("/"))} has ${count(uneven.items.length, "value")}`;
    const cure = "Choose one list with --metric, or save a row for each step.";
    throw refusal(request, `${what} for ${count(lead.items.length, "step")}. ${cure}`);
  }
  // A history by split has an entry for each epoch.
  const splits = new Set(metrics.flatMap(({ names }) => names.map((name) => about(name).split)));
  const isHistory =
    splits.has("val") && splits.size > 1 && !lists.some(({ names }) => /final|seed|run/i.test(`${names}`));
  const keyOf = (key: string): JsonObject => {
    if (counter && lists.includes(counter)) return {};
    return lead.keys !== "index" ? { [lead.keys]: key } : isHistory ? { epoch: Number(key) + 1 } : {};
  };
  const rows = new Map<string, JsonObject>();
  for (const { path, items } of lists) {
    for (const [key, item] of items) {
      const own = path[0] ? { [path.join("/")]: item } : Object(item);
      rows.set(`${key}`, { ...keyOf(key), ...rows.get(`${key}`), ...own });
    }
  }
  return [...rows.values()];
}

/** An object without such lists is one row. */
export function rowsIn(request: Request, object: unknown): unknown[] {
  if (!isObject(object)) return Array.isArray(object) ? object : [object];
  const all = listsIn(object, []);
  const wanted = all.filter(({ names }) => hasScore(request, names));
  const [only] = wanted;
  if (!only) return [object];
  if (wanted.length === 1 && only.keys === "index" && isObject(only.items[0]?.[1]))
    return only.items.map(([, item]) => item);
  const tops = [...new Set(wanted.map(({ path }) => path[0] ?? ""))];
  if (tops.length > 1 && !tops.some((key) => hasScore(request, [key]) || about(key).split !== "unknown"))
    return tops.flatMap((run) => rowsIn(request, object[run]).map((row) => ({ run, ...Object(row) })));
  // Lists with steps of their own are joined by those.
  const ownerOf = ({ names }: List) => names[0]?.replace(/[^/]*$/, "");
  const owners = new Set(all.filter(({ names }) => names.some(isCounter)).map(ownerOf));
  const groups = groupBy(all, (list) => owners.size > 1 && owners.has(ownerOf(list)) && ownerOf(list));
  return [...groups.values()].flatMap((lists) => joinLists(request, lists));
}
