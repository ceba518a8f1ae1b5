/** A printed log's lines, and what a format finds on each. */

import { whole } from "../../stats/words/numbers";
import { linesOf, type Source } from "../source";
import { fieldsIn } from "./fields";
import { BAR, type Format, type Groups } from "./formats";

/** Longer lines are dumps of data, on which patterns would take minutes. */
const MAX_PRINTED_LINE = 20_000;
const RANK_PREFIX = /^\[(?:rank|default) ?\d+\]:?\s*/i;
/** What is printed next shares a progress bar's line. */
const AFTER_BAR = new RegExp(`(?:${BAR.source.replace(/\?<\w+>/g, "?:")})[^\\]]{0,1000}\\]`, "g");

export function* outputOf(source: Source, listing?: Format["listing"], mend = true) {
  let held: { number: number; text: string }[] = [];
  let number = 0;
  for (const raw of linesOf(source, mend)) {
    number++;
    if (raw.length > MAX_PRINTED_LINE) {
      if (mend) source.notes.push(`Lines of over ${whole(MAX_PRINTED_LINE)} characters were left out.`);
      continue;
    }
    const isBar = raw.includes("it/s") || raw.includes("s/it") || raw.includes("%|");
    for (const part of isBar ? raw.replace(AFTER_BAR, "$&\n").split("\n") : [raw]) {
      const line = { number, text: part.trim() };
      if (line.text === "") continue;
      if (held.length > 0 && listing?.[1].test(raw)) held = [];
      else if (held.length > 0 || listing?.[0].test(raw)) held.push(line);
      else yield line;
    }
  }
  yield* held;
}

export function parseLine({ parts, metrics, rewrite }: Format, text: string, heading = "") {
  const own: Groups = {};
  let rest = metrics ? text : text.replace(RANK_PREFIX, "");
  if (!/\d|nan|inf/i.test(rest) || (!metrics && rest.startsWith("#"))) return { own, fields: [] };
  rest = rewrite?.(rest) ?? rest;
  for (const part of parts) {
    const match = part.exec(rest);
    if (!match) continue;
    for (const group in match.groups) own[group] ??= match.groups[group];
    rest = `${rest.slice(0, match.index)}|${rest.slice(match.index + match[0].length)}`;
  }
  const fields = own.value === undefined ? [] : [{ name: own.name ?? "value", text: own.value }];
  for (const name of metrics ?? []) if (own[name] !== undefined) fields.push({ name, text: own[name] });
  if (metrics || fields.length > 0) return { own, fields };
  return { own, fields: fieldsIn(Object.keys(own).length > 0 ? rest : heading + rest) };
}
