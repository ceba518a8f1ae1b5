/** The line formats of well-known training scripts, and a general one for their many forks. */

import { isLossName } from "../names";
import { NUMBER } from "../numbers";

export type Fields = Map<string, string>;

export interface Dialect {
  format: string;
  /** Matches a line that only this script prints. */
  mark: RegExp;
  /** A line's step, losses and learning rate; null if it has no step. */
  parse(line: string): Fields | null;
  /** Set if held-out losses are printed without a step: theirs is the last printed, plus this. */
  heldOutLead?: number;
}

const pattern = (source: string, flags = "i") => new RegExp(source, flags);

/** A script run under another locale, or a log passed through a spreadsheet, has decimal commas. */
const VALUE = String.raw`(?:\d+,\d+(?:e[-+]?\d+)?|${NUMBER})(?![\w%]|\.\d)`;
const SPLIT = "(?:train(?:ing)?|val(?:id(?:ation)?)?|eval|test|dev)";
const STEP =
  /(?<![\w/])(?:global[ _]step|step|iter(?:ation)?)\s{0,20}[:=#]?\s{0,20}\[?\s{0,20}(\d{1,3}(?:,\d{3})+(?![\d.])|\d+)(?!\w|\.\d)/i;
const EPOCH = /\bepoch\s{0,20}[:=]?\s{0,20}\[?(\d+(?:\.\d+)?)/i;
const RATE = pattern(String.raw`\b(?:lr|learning[ _]rate)\s{0,20}[:=]?\s{0,20}(${VALUE})`);
const LOSS = pattern(
  String.raw`(?<![\w/])((?:${SPLIT} )?(?:[a-z]{1,20} loss|[\w/]{0,40}loss[\w/]{0,40}))\s{0,20}[:=]?\s{0,20}(?:tensor\()?(${VALUE})`,
  "gi",
);
const SAYS_HELD_OUT = /\b(val|valid|validation|eval|evaluation)\b/i;

/** `step 12 | train loss 3.1 | lr 6e-4`, in any order and with any separators. */
function parseNamed(line: string, counter: "step" | "epoch" = "step"): Fields | null {
  const count = /loss/i.test(line) ? (counter === "step" ? STEP : EPOCH).exec(line) : null;
  if (!count?.[1]) return null;
  const fields: Fields = new Map([[counter, count[1].replaceAll(",", "")]]);
  const rest = line.replace(count[0], "|");
  for (const match of rest.matchAll(LOSS)) {
    const [, said = "", value = ""] = match;
    const name =
      /^loss$/i.test(said) && SAYS_HELD_OUT.test(rest.slice(0, match.index).slice(-200))
        ? `val ${said}`
        : said;
    if (isLossName(name) && !fields.has(name)) fields.set(name, value);
  }
  if (fields.size === 1) return null;
  const [epoch, rate] = [EPOCH.exec(line)?.[1], RATE.exec(line)?.[1]];
  if (epoch) fields.set("epoch", epoch);
  if (rate) fields.set("lr", rate);
  return fields;
}

/** `s:12 trl:3.1 lr:0.0006`. `eval:` is HellaSwag accuracy. */
function parseLlmC(line: string): Fields | null {
  const [, step, name, value] = LLM_C.exec(line) ?? [];
  if (!step || !name || !value) return null;
  const fields: Fields = new Map([
    ["step", step],
    [name, value],
  ]);
  const rate = RATE.exec(line)?.[1];
  return rate ? fields.set("lr", rate) : fields;
}

/** `12 train 3.1` and `250 val 3.4`. `hella` is accuracy. */
function parseBuildNanoGpt(line: string): Fields | null {
  const [, step, name, value] = BUILD_NANOGPT.exec(line) ?? [];
  return step && name && value
    ? new Map([
        ["step", step],
        [name, value],
      ])
    : null;
}

/** nanoGPT's `step` lines are evaluations on both splits; its `iter` lines are single batches. */
function parseNanoGpt(line: string): Fields | null {
  const fields = parseNamed(line);
  if (!fields) return null;
  const prefix = /^iter/i.test(STEP.exec(line)?.[0] ?? "") ? "iter" : "step";
  return new Map([...fields].map(([name, value]) => [isLossName(name) ? `${prefix}: ${name}` : name, value]));
}

/** Yardstick's `NAME.log`. */
function parseOwn(line: string): Fields | null {
  const [, step, value] = OWN_HELD_OUT.exec(line) ?? [];
  return step && value ? new Map().set("step", step).set("val_loss", value) : parseNamed(line);
}

const OWN_HELD_OUT = pattern(String.raw`\] held-out loss after (\d+) steps (${NUMBER})`);
const LLM_C = pattern(String.raw`(?:^|\s)s:(\d+)\s+(trl|tel):\s*(${VALUE})`);
const BUILD_NANOGPT = pattern(String.raw`^(\d+)\s+(train|val)\s+(${VALUE})`);

const DIALECTS: Dialect[] = [
  { format: "text", mark: OWN_HELD_OUT, parse: parseOwn },
  { format: "llm.c", mark: LLM_C, parse: parseLlmC },
  { format: "modded-nanogpt", mark: /\bstep:\d+\/\d+\s+(val|train)_loss:/i, parse: parseNamed },
  {
    format: "nanogpt",
    mark: /\bstep \d+: train loss \S+ val loss |\biter \d+: loss \S+ time /i,
    parse: parseNanoGpt,
  },
  { format: "build-nanogpt", mark: BUILD_NANOGPT, parse: parseBuildNanoGpt },
  // llm.c counts printed steps from 1, and evaluates after them; build-nanogpt counts from 0, and evaluates before.
  { format: "llm.c", mark: /\bstep +\d+\/\d+(:| \|) (train )?loss /i, parse: parseNamed, heldOutLead: 0 },
  { format: "build-nanogpt", mark: /\bstep +\d+ \| loss: .*\bdt: /i, parse: parseNamed, heldOutLead: 1 },
  { format: "text", mark: /loss/i, parse: parseNamed, heldOutLead: 0 },
  { format: "text", mark: /loss/i, parse: (line) => parseNamed(line, "epoch") },
];

export function findDialect(lines: string[]): Dialect | undefined {
  return DIALECTS.find(({ mark, parse }) => lines.some((line) => mark.test(line) && parse(line) !== null));
}
