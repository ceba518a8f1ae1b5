/** The labelled numbers on a printed line: `loss 3.1`, `val_acc=0.9`, `'lr': '1e-4'`. */

import { about, isMetricName, remembering } from "../names";
import { NUMBER, parseLone, parseNumber } from "../numbers";

export interface Field {
  name: string;
  text: string;
}

/** A tqdm bar, up to its postfix. */
export const BAR =
  /(?:\d{1,3}%\|[^|]{0,300}\| *(?<batch>\d+)\/(?<batches>\d+)|\b(?<count>\d+)it) \[[\d:]+(?:<[^,\]]{0,20})?, +[^,\]]{0,20}/;

const WORD = String.raw`(?!nan\b|inf\b)[a-z][\w/.@-]{0,60}`;
/** With a comma, it has thousands, or comes from another locale or a spreadsheet. A unit may not touch it. */
const VALUE = String.raw`(?:\d+/\d+|\d+(?:,\d+)+(?:e[-+]?\d+)?|${NUMBER})(?![\w/]|[.:]\d)`;
const FIELD = new RegExp(
  String.raw`(?<![\w/.@])(${WORD}(?: ${WORD}){0,4}?(?: ?\([a-z /]{1,20}\))?)['"]?(\s{0,20}[:=│]\s{0,20}|\s{1,20})['"]?(?:[\w.]{1,12}\(\[?|\[(?=-?\d*\.[\de+-]*\]))?(${VALUE})`,
  "gi",
);
/** A label starts after the last of these: prose, a logger's level, or the unit of the number before. */
const BEFORE_LABEL =
  /^(?:.* )?(?:a|an|the|and|with|at|for|from|to|by|in|on|after|info|debug|warning|ms|s|secs?|seconds|[mg]i?b|\S+\/(?:s|sec|it))(?: |$)/i;
const SPLIT_WORD =
  /(?<![\w/.-])(?:(train)(?:ing)?|(test)(?:ing)?|val(?:id(?:at(?:e|ion|ing))?)?|eval(?:uat(?:ion|ing))?)(?![\w/.-])/gi;
/** A split that holds for the whole line, wherever it stands. */
const SPLIT_TAG =
  /(?:[[(]|\b(?:split|phase|mode|stage)['"]?\s?[:=]\s?['"]?)(?:train|val|eval|test)[a-z]*(?=[\])'",\s]|$)/i;

const nameIn = remembering((label) => label.replace(/ (is|of|was)$/i, "").replace(BEFORE_LABEL, ""));

/** Without a colon, `loss spike detected 3` is prose. */
const isProse = remembering((name) => {
  const last = name.slice(name.lastIndexOf(" ") + 1);
  const isName = isMetricName(last) || about(last).isSplit || /^(avg|mean|ema|\(.*)$/.test(last);
  return isMetricName(name) && !isName;
});

function lastSplit(text: string): string | undefined {
  const match = /[vt]/i.test(text) ? [...text.matchAll(SPLIT_WORD)].at(-1) : undefined;
  return match && (match[1] ? "train" : match[2] ? "test" : "val");
}

/**
 * A metric takes the split that stands before it, as in `[eval] step 5 loss 2.7`. All but losses also take that of
 * the label before, as in `val loss 2.7, acc 0.5`.
 */
export function fieldsIn(line: string): Field[] {
  const fields: Field[] = [];
  let standing = lastSplit(SPLIT_TAG.exec(line)?.[0] ?? "");
  let [latest, end] = [standing, 0];
  // `matchAll` would copy the pattern for each line.
  for (let match = FIELD.exec(line); match; match = FIELD.exec(line)) {
    const [all, label = "", separator = "", text = ""] = match;
    const own = nameIn(label);
    const said = lastSplit(line.slice(end, match.index + label.length - own.length));
    if (said) standing = latest = said;
    end = match.index + all.length;
    if (!own || (!/[:=]/.test(separator) && isProse(own))) continue;
    const { isLoss, isMetric, split } = about(own);
    if (isMetric && split !== "unknown") latest = lastSplit(own) ?? split;
    const lent = split !== "unknown" || !isMetric ? undefined : isLoss ? standing : latest;
    const name = lent && !(isLoss && lent === "train") ? `${lent} ${own}` : own;
    const copies = fields.some((one) => one.name === name)
      ? fields.filter((one) => `${one.name} (`.startsWith(`${name} (`)).length
      : 0;
    if (fields.length < 1000) fields.push({ name: copies > 0 ? `${name} (${copies + 1})` : name, text });
  }
  return fields;
}

/** `9812/10000` is a share. `1,000` is a thousand, unless it is a loss. */
export function numberIn(text: string, isLoss: boolean): number | null {
  const slash = text.indexOf("/");
  if (slash > 0) return isLoss ? null : Number(text.slice(0, slash)) / Number(text.slice(slash + 1));
  return (isLoss ? null : parseNumber(text)) ?? parseLone(text);
}

/** Away from a step, a whole number is a setting. */
export const isMeasured = (text: string) => !/^\d+$/.test(text);
