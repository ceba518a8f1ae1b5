import { createHash } from "node:crypto";
import { posix } from "node:path";
import type { Corpus, Plan, Trial } from "./plan";
import { corpusOf, type Draft, dependsOnCorpus, mayUseFlashoptim } from "./tasks";

/** What decides a result, beside the task's own settings. */
export interface IdentityContext extends Pick<Plan, "numerics" | "corpus" | "corpora"> {
  flashoptimCommit: string | null;
}

/** A task's keys that only name it, or its corpus or revision, which count by their content. */
const LABELS = ["id", "name", "arm", "scale", "variant", "role", "corpus", "revision"];

/** The keys that do not decide its result. Every other key does, whenever it was added. */
const IGNORED = new Set([...LABELS, "timeoutS", "keepWeights", "resume"]);

function sortKeys(_key: string, value: unknown): unknown {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** Sixteen hexadecimal digits that stand for a JSON value, whatever the order of its keys. */
export function digest(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value, sortKeys)).digest("hex").slice(0, 16);
}

/**
 * A user's file counts by its stored copy's folder, which is named for the content of it and its imports.
 * A pretrained model counts by its revision.
 */
function byContent(setting: unknown): unknown {
  const { file, hf } = Object(setting);
  if (hf !== undefined) return { ...Object(setting), hf: undefined };
  return typeof file === "string" ? { ...Object(setting), file: posix.dirname(file) } : setting;
}

/** The settings that decide a task's result. So that ids stay, a new one is optional, and absent at its default. */
export function decisiveSettings(task: Draft): Record<string, unknown> {
  const settings = Object.entries(task).filter(([key]) => !IGNORED.has(key));
  return Object.fromEntries(settings.map(([key, value]) => [key, byContent(value)]));
}

function digestCorpus({ vocab, train, val }: Corpus): string {
  return digest({ vocab, train: train.map(({ sha256 }) => sha256), val: val.sha256 });
}

export function identify(task: Draft, context: IdentityContext): string {
  const corpus = corpusOf(context, task);
  // Until its tokens are fetched, an arm's own corpus stands in by its key.
  const data = corpus ? digestCorpus(corpus) : (Object(task).corpus ?? null);
  return digest({
    ...decisiveSettings(task),
    numerics: context.numerics,
    corpus: dependsOnCorpus(task) ? data : null,
    flashoptim: mayUseFlashoptim(task) ? context.flashoptimCommit : null,
  });
}

/** Stands for what an arm's trials share: all but their seeds. */
export function identifySetup(trials: Trial[]): string {
  const [first] = trials.map((trial): Record<string, unknown> => decisiveSettings(trial));
  const commands = trials.flatMap((trial) => ("command" in trial ? [trial.command] : []));
  const command = commands[0]?.filter((word, at) => commands.every((other) => other[at] === word));
  return digest({ ...first, seed: 0, initSeed: 0, dataSeed: 0, command });
}
