/** `--pattern`: a format that the user declares. */

import { greatest } from "d3-array";
import { InputError } from "../../core/errors";
import { groupBy } from "../log";
import { quote, refusal } from "../messages";
import { about, isCounter, isMetricName } from "../names";
import type { Source } from "../source";
import { counting, type Format, toCount } from "./format";

const RESERVED = ["step", "epoch", "total", "run", "seed", "rank", "split", "name", "value"];

export function compilePattern(given: string | RegExp): Format {
  const source = typeof given === "string" ? given.replaceAll("(?P<", "(?<") : given.source;
  const flags = typeof given === "string" ? "" : given.flags.replace(/[gy]/g, "");
  let groups: string[];
  try {
    groups = Object.keys(new RegExp(`${new RegExp(source, flags).source}|`, flags).exec("")?.groups ?? {});
  } catch (error) {
    throw new InputError(`The pattern cannot be read (${(error as Error).message}). Mend it.`);
  }
  const metrics = groups.filter((group) => !RESERVED.includes(group));
  const example = String.raw`'step (?<step>\d+) loss (?<loss>\S+)'`;
  if (metrics.length === 0 && !groups.includes("value"))
    throw new InputError(`The pattern names no metric. Give each a named group, as in ${example}.`);
  const counter = ["step", "epoch"].find((group) => groups.includes(group));
  return {
    name: "pattern",
    parts: [new RegExp(source, flags)],
    metrics,
    traits: {
      isListed: (name) => metrics.length === 0 || metrics.includes(name.split(" ").at(-1) as string),
      cure: () => "Make the pattern match one of them, or give it a group called run, rank or split.",
    },
    x: counter ?? "entry",
    step: counter ? ({ own, before }) => toCount(own[counter] ?? before[counter]) ?? 0 : counting(),
    rename: (name, { split }) => (split && about(name).split === "unknown" ? `${split} ${name}` : name),
  };
}

/** Words and numbers in turn. A date or a time of day is one number. */
const NUMBERS =
  /((?<![\w.])\d+(?:[-/:]\d+){2,}[\d.,]*|(?:(?<![\w.)\]-])-)?(?<![\d.])\d+(?:\.\d+)?(?:e[-+]?\d+)?)/i;

/** A pattern that reads this line. It is given only if the line itself says which is the step, and names the value. */
export function suggestPattern(line: string, toItsEnd = false): string {
  const parts = line.slice(0, 300).split(NUMBERS);
  const numbers = [...parts.keys()].filter((at) => at % 2 === 1);
  const labelOf = (at: number) =>
    /[a-z]\w*(?: [a-z]\w*)?(?=[\s:='"#[]*$)/i.exec(parts[at - 1] as string)?.[0] ?? "";
  const values = numbers.filter((at) => /^-?\d+(\.|e)/i.test(parts[at] as string) && labelOf(at));
  const value =
    values.find((at) => isMetricName(labelOf(at))) ?? (values.length === 1 ? values[0] : undefined);
  const wholes = numbers.filter((at) => /^\d+$/.test(parts[at] as string));
  const step = wholes.find((at) => labelOf(at).split(" ").some(isCounter));
  if (value === undefined || step === undefined)
    return String.raw`--pattern, in which (?<step>\d+) marks the step and (?<NAME>\S+) each metric.`;
  const pieces = parts.slice(0, toItsEnd ? undefined : Math.max(value, step) + 1).map((part, at) => {
    if (at === step) return String.raw`(?<${/epoch/i.test(labelOf(at)) ? "epoch" : "step"}>\d+)`;
    if (at === value) return String.raw`(?<${labelOf(at).replace(" ", "_")}>[-+.\deE]+|nan|-?inf)`;
    if (at % 2 === 1) return String.raw`(?:[-+.,:/\deE]+|nan|-?inf)`;
    return part
      .replace(/[$()*+.?[\\\]^{|}]/g, "\\$&")
      .replace(/\s+/g, String.raw`\s+`)
      .replace(/['\p{Cc}]/gu, ".");
  });
  return `--pattern '^${pieces.join("")}'`;
}

/** Shows the line that is likeliest to hold a metric, and a pattern that reads it. */
export function unreadable(source: Source): Error {
  const lines = source.head.split("\n", 5000).flatMap((line) => line.trim().slice(0, 300) || []);
  const formOf = (line: string) => line.replace(/[-+.\d\s]+/g, "");
  const alike = groupBy(lines, formOf);
  const weight = (line: string) =>
    (/\d\.\d/.test(line) ? Number(alike.get(formOf(line))?.length) : 0) *
    (isMetricName(line) ? 10 : 1) *
    (/(?<![\d.])\d+(?![\d.])/.test(line) ? 2 : 1);
  const line = greatest(lines, weight) ?? "";
  const cause =
    source.pattern === undefined
      ? "no losses were found beside a step. Name the step's label with --x, or count the values with --x row; name the metric with --metric."
      : "the pattern finds no number in it.";
  const cure = `A line such as\n  ${quote(line)}\ncan be read with\n  ${suggestPattern(line)}`;
  return refusal(source, `${cause} ${cure}`);
}
