import { z } from "zod";
import { suggest } from "../../core/suggest";

type Issue = z.core.$ZodIssue;
type Path = PropertyKey[];

const MAX_SHOWN = 10;

function formatPath(path: Path): string {
  const parts = path.map((part) => (typeof part === "number" ? `[${part}]` : `.${String(part)}`));
  return parts.join("").replace(/^\./, "") || "the file";
}

/** The object schemas that may apply at a path, through options, defaults, unions and lists. */
function objectsAt(schema: z.core.$ZodType, path: Path): z.ZodObject[] {
  if (schema instanceof z.ZodUnion) return schema.options.flatMap((option) => objectsAt(option, path));
  if (schema instanceof z.ZodArray) return path.length > 0 ? objectsAt(schema.element, path.slice(1)) : [];
  if (schema instanceof z.ZodObject) {
    if (path.length === 0) return [schema];
    const child = schema.shape[String(path[0])];
    return child ? objectsAt(child, path.slice(1)) : [];
  }
  const { def } = schema._zod;
  return "innerType" in def ? objectsAt(def.innerType as z.core.$ZodType, path) : [];
}

function keysAt(schema: z.ZodType, path: Path): string[] {
  const keys = objectsAt(schema, path).flatMap((object) => Object.keys(object.shape));
  return [...new Set(keys)].filter((key) => !key.startsWith("$"));
}

function describeUnknownKey(schema: z.ZodType, path: Path, key: string): string {
  const keys = keysAt(schema, path);
  const place = formatPath([...path, key]);
  if (keys.includes(key)) return `${place}: does not go with the keys beside it. Remove it.`;
  const home = keys.find((parent) => keysAt(schema, [...path, parent]).includes(key));
  return `${place}: unknown key. ${home ? `It belongs inside "${home}".` : suggest(key, keys)}`;
}

/** A union fails in every branch. Report the one that the value was most likely meant for. */
function likeliestBranch(branches: Issue[][], input: unknown): Issue[] | undefined {
  const isWrongKind = (issue: Issue) =>
    issue.path.length === 0 &&
    ((issue.code === "invalid_type" && issue.expected !== "int") ||
      (issue.code === "invalid_value" && typeof input !== "string"));
  const strayKeys = (issues: Issue[]) =>
    issues.flatMap((issue) => (issue.code === "unrecognized_keys" && !issue.path.length ? issue.keys : []));
  const cost = (issues: Issue[]) => 10 * strayKeys(issues).length + issues.length;
  return branches.filter((issues) => !issues.some(isWrongKind)).sort((a, b) => cost(a) - cost(b))[0];
}

function expectedKinds(branches: Issue[][]): string {
  const kinds = branches.map(([issue]) => (issue?.code === "invalid_type" ? issue.expected : "string"));
  return [...new Set(kinds)].join(" or ");
}

/** zod blames stray keys on the one branch that has no other fault, although another may know them all. */
function issuesOfFittingShape(schema: z.ZodType, path: Path, input: unknown): Issue[] | undefined {
  const fitting = objectsAt(schema, path).find(({ shape }) =>
    Object.keys(Object(input)).every((key) => Object.hasOwn(shape, key)),
  );
  return fitting?.safeParse(input, { reportInput: true }).error?.issues;
}

function describeIssue(schema: z.ZodType, issue: Issue, parent: Path): string[] {
  const path = [...parent, ...issue.path];
  const place = formatPath(path);
  if (issue.code === "unrecognized_keys") {
    const better = issuesOfFittingShape(schema, path, issue.input);
    if (better) return better.flatMap((inner) => describeIssue(schema, inner, path));
    return issue.keys.map((key) => describeUnknownKey(schema, path, key));
  }
  if (issue.input === undefined) return [`${place}: is missing.`];
  if (issue.code === "invalid_union") {
    const branch = likeliestBranch(issue.errors, issue.input);
    if (branch) return branch.flatMap((inner) => describeIssue(schema, inner, path));
    return [`${place}: expected ${expectedKinds(issue.errors)}.`];
  }
  if (issue.code === "invalid_value" && typeof issue.input === "string") {
    const wrong = issue.input.slice(0, 200);
    return [`${place}: ${JSON.stringify(wrong)} is not known. ${suggest(wrong, issue.values.map(String))}`];
  }
  return [`${place}: ${issue.message.replace(/^Invalid input: /, "")}.`];
}

/** One line for each mistake, with its path. The error must come from a parse with `reportInput`. */
export function describeProblems(schema: z.ZodType, error: z.ZodError): string {
  const lines = error.issues.flatMap((issue) => describeIssue(schema, issue, []));
  const more = lines.length > MAX_SHOWN ? [`and ${lines.length - MAX_SHOWN} more.`] : [];
  return lines.length === 1 ? `${lines[0]}` : ["", ...lines.slice(0, MAX_SHOWN), ...more].join("\n  ");
}
