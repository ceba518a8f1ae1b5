/** What is wrong with a value. zod reports every form of a union, so this walks down the one that was most likely meant. */

import { z } from "zod";
import { suggest } from "../../core/errors";

type Schema = z.core.$ZodType;

const MAX_SHOWN = 10;

/** The forms that a value may take, through options, defaults and unions. */
function formsOf(schema: Schema): Schema[] {
  if (schema instanceof z.ZodUnion) return schema.options.flatMap(formsOf);
  const { def } = schema._zod;
  return "innerType" in def ? formsOf(def.innerType as Schema) : [schema];
}

function fieldsOf(schema: Schema): [string, Schema][] {
  const fields = formsOf(schema).flatMap((form) => Object.entries<Schema>(Object(form).shape ?? {}));
  return fields.filter(([key]) => !key.startsWith("$"));
}

function describeUnknownKey(schema: Schema, key: string): string {
  const fields = fieldsOf(schema);
  const keys = [...new Set(fields.map(([name]) => name))];
  if (keys.includes(key)) return "does not go with the keys beside it. Remove it.";
  const [home] = fields.find(([, field]) => fieldsOf(field).some(([name]) => name === key)) ?? [];
  return `unknown key. ${home ? `It belongs inside "${home}".` : suggest(key, keys)}`;
}

/** How badly a value fits a form: by its kind, by faults of its `own`, and under which keys. */
function tryForm(form: Schema, value: unknown) {
  const issues = z.safeParse(form, value).error?.issues ?? [];
  const own = issues.filter(({ path }) => path.length === 0);
  const { code, expected = "string" } = Object(own[0]);
  const isOtherKind =
    code === "invalid_type" ? expected !== "int" : code === "invalid_value" && typeof value !== "string";
  const strays = own.flatMap((issue) => (issue.code === "unrecognized_keys" ? issue.keys : []));
  const badKeys = new Set(issues.flatMap(({ path }) => path.slice(0, 1)));
  return { form, own, badKeys, wantsKind: isOtherKind && expected, cost: 10 * strays.length + issues.length };
}

function findProblems(schema: Schema, value: unknown, path: PropertyKey[]): string[] {
  const at = (...keys: PropertyKey[]): string => z.core.toDotPath([...path, ...keys]) || "the file";
  if (z.safeParse(schema, value).success) return [];
  if (value === undefined) return [`${at()}: is missing.`];
  const tried = formsOf(schema).map((form) => tryForm(form, value));
  const fitting = tried.filter(({ wantsKind }) => !wantsKind || tried.length === 1);
  const [meant] = fitting.sort((a, b) => a.cost - b.cost);
  const kinds = [...new Set(tried.map(({ wantsKind }) => wantsKind))];
  if (!meant) return [`${at()}: expected ${kinds.join(" or ")}.`];
  const { shape, items, element, valueType } = Object(meant.form._zod.def);
  const inner = [...meant.badKeys].flatMap((key) =>
    findProblems((shape ?? items)?.[key] ?? element ?? valueType, Object(value)[key], [...path, key]),
  );
  const own = meant.own.flatMap((issue) => {
    if (issue.code === "unrecognized_keys")
      return issue.keys.map((key) => `${at(key)}: ${describeUnknownKey(schema, key)}`);
    if (issue.code !== "invalid_value" || typeof value !== "string")
      return `${at()}: ${issue.message.replace(/^Invalid input: /, "")}.`;
    const wrong = value.slice(0, 200);
    return `${at()}: ${JSON.stringify(wrong)} is not known. ${suggest(wrong, issue.values.map(String))}`;
  });
  return [...inner, ...own];
}

/** One line for each mistake, with its path. */
export function describeProblems(schema: Schema, value: unknown): string {
  const lines = findProblems(schema, value, []);
  const more = lines.length > MAX_SHOWN ? [`and ${lines.length - MAX_SHOWN} more.`] : [];
  return lines.length === 1 ? `${lines[0]}` : ["", ...lines.slice(0, MAX_SHOWN), ...more].join("\n  ");
}
