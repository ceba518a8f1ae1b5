/** `--pattern`: a format that the user declares. */

import { InputError } from "../../core/errors";
import { quote, refusal } from "../messages";
import { isMetricName } from "../names";
import type { Source } from "../source";
import { about } from "./fields";
import { counting, type Format, toCount } from "./formats";

const RESERVED = ["step", "epoch", "total", "run", "seed", "rank", "split", "name", "value"];

export interface Pattern extends Format {
  /** The groups that are metrics. */
  metrics: string[];
}

export function compilePattern(given: string | RegExp): Pattern {
  const source = typeof given === "string" ? given.replaceAll("(?P<", "(?<") : given.source;
  const flags = typeof given === "string" ? "" : given.flags.replace(/[gy]/g, "");
  let groups: string[];
  try {
    groups = Object.keys(new RegExp(`${new RegExp(source, flags).source}|`, flags).exec("")?.groups ?? {});
  } catch (error) {
    throw new InputError(`The pattern cannot be read (${(error as Error).message}). Mend it.`);
  }
  const metrics = groups.filter((group) => !RESERVED.includes(group));
  if (metrics.length === 0 && !groups.includes("value")) {
    throw new InputError(
      String.raw`The pattern names no metric. Give each a named group, as in 'step (?<step>\d+) loss (?<loss>\S+)'.`,
    );
  }
  const counter = ["step", "epoch"].find((group) => groups.includes(group)) as "step" | "epoch" | undefined;
  return {
    name: "pattern",
    parts: [new RegExp(source, flags)],
    metrics,
    axis: counter ?? "entry",
    step: counter ? ({ own, before }) => toCount(own[counter] ?? before[counter]) ?? 0 : counting(),
    rename: (name, { split }) => (split && about(name).split === "unknown" ? `${split} ${name}` : name),
  };
}

/** A pattern that matches this line, with its first whole number as the step and its likeliest value as the metric. */
export function suggestPattern(line: string, toItsEnd = false): string {
  // Words and numbers in turn.
  const parts = line
    .slice(0, 300)
    .split(/((?<![\w.])\d+(?:[-/:]\d+){2,}[\d.,]*|(?<![\d.])\d+(?:\.\d+)?(?:e[-+]?\d+)?)/i);
  const numbers = [...parts.keys()].filter((at) => at % 2 === 1);
  const labelOf = (at: number) => /[a-z]\w*(?: [a-z]\w*)?(?=\W*$)/i.exec(parts[at - 1] as string)?.[0] ?? "";
  const decimals = numbers.filter((at) => /^\d+(\.|e)/i.test(parts[at] as string));
  const value = decimals.find((at) => isMetricName(labelOf(at))) ?? decimals[0];
  const wholes = numbers.filter((at) => /^\d+$/.test(parts[at] as string));
  const step = wholes.find((at) => /step|it/i.test(labelOf(at))) ?? wholes[0];
  if (value === undefined) return String.raw`--pattern 'step (?<step>\d+).* loss (?<loss>\S+)'`;
  const metric = isMetricName(labelOf(value)) ? labelOf(value).replace(" ", "_") : "loss";
  const pieces = parts.slice(0, toItsEnd ? undefined : Math.max(value, step ?? 0) + 1).map((part, at) => {
    if (at === step) return String.raw`(?<step>\d+)`;
    if (at === value) return String.raw`(?<${metric}>[-+.\deE]+|nan|inf)`;
    if (at % 2 === 1) return String.raw`[-+.,:/\deE]+`;
    return part
      .replace(/[$()*+.?[\\\]^{|}]/g, "\\$&")
      .replace(/\s+/g, String.raw`\s+`)
      .replace(/['\p{Cc}]/gu, ".");
  });
  return `--pattern '^${pieces.join("")}'`;
}

/** Shows the line that is likeliest to hold a metric, and a pattern that reads it. */
export function unreadable(source: Source): Error {
  const lines = source.head
    .split("\n", 5000)
    .map((line) => line.trim().slice(0, 300))
    .filter(Boolean);
  const formOf = (line: string) => line.replace(/[-+.\d\s]+/g, "");
  const counts = new Map<string, number>();
  for (const line of lines) counts.set(formOf(line), (counts.get(formOf(line)) ?? 0) + 1);
  const weight = (line: string) =>
    /\d\.\d/.test(line)
      ? (counts.get(formOf(line)) as number) *
        (isMetricName(line) ? 10 : 1) *
        (/(?<![\d.])\d+(?![\d.])/.test(line) ? 2 : 1)
      : 0;
  const line = lines.reduce((best, one) => (weight(one) > weight(best) ? one : best), lines[0] ?? "");
  const cause =
    source.pattern === undefined
      ? "no losses were found. Give a table with a header that names a step and a loss, one final loss a line, or a pattern."
      : "the pattern finds no number in it.";
  return refusal(
    source,
    `${cause} For a line such as\n  ${quote(line)}\nstart from\n  ${suggestPattern(line)}`,
  );
}
