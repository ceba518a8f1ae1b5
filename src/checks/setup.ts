/** Things in how the runs were set up, beside the change itself, that the gap may come from or be limited to. */

import { isDeepStrictEqual } from "node:util";
import type { Corpus, RunTask } from "../core/plan";
import type { Run } from "../core/results";
import { corpusOf, countWindows, seedTasks } from "../core/tasks";
import { describeEnvironments } from "../stats/environments";
import { sum } from "../stats/moments";
import { between, valueAt } from "../stats/series";
import { bothSides, mapSides } from "../stats/sides";
import { describeModel } from "../stats/words/arms";
import { distinct, figure, list, percent, type Sentence, whole } from "../stats/words/numbers";
import type { Finding, Findings, Sample } from "./check";

/** Learning rates within this share of each other are the same, printed with few digits. */
const RATE_TOLERANCE = 0.01;
/** Sampling with replacement always repeats a little; this much is worth a word. */
const REPEATED_SHARE = 0.05;

function findOtherSchedules({ scores, steps }: Sample): Sentence {
  const [first, ...others] = [...scores.keys()].filter(({ lr }) => lr.steps.length > 0);
  if (!first || !steps) return null;
  for (const other of others) {
    const rates = between(other.lr, -Infinity, steps.reference);
    for (const [index, step] of rates.steps.entries()) {
      const [lr, expected] = [rates.values[index] as number, valueAt(first.lr, step) ?? Number.NaN];
      if (Math.abs(lr - expected) > RATE_TOLERANCE * Math.max(lr, expected))
        return `The learning-rate schedules differ: at step ${whole(step)}, ${first.label} has ${figure(expected)} and ${other.label} has ${figure(lr)}.`;
    }
  }
}

/** Of our own runs, given as logs. An optimizer's own `lr` and `betas` win over the recipe's. */
function findOtherSettings({ runs, names }: Sample): Sentence {
  const { reference, candidate } = mapSides(runs, ([run]): Record<string, unknown> | undefined => {
    if (!run?.record) return undefined;
    const { model, recipe, optimizer } = run.record.task;
    const { lr = recipe.lr, betas = recipe.betas } = "args" in optimizer ? optimizer.args : {};
    return { model: describeModel(model), ...recipe, lr, betas };
  });
  const differences = Object.entries(reference && candidate ? candidate : {})
    .filter(([key, value]) => !isDeepStrictEqual(value, reference?.[key]))
    .map(([key, value]) => `${key} (${JSON.stringify(value)} against ${JSON.stringify(reference?.[key])})`);
  const cause = `${names.candidate} differs from ${names.reference} in more than the optimizer: ${list(differences)}.`;
  return differences.length > 0 && cause;
}

function* findOtherWeights({ pairs }: Sample): Findings {
  const unlike = pairs.filter(({ reference: { record: theirs }, candidate: { record: ours } }) => {
    const isOneModel = ours && theirs && isDeepStrictEqual(ours.task.model, theirs.task.model);
    return isOneModel && ours.init_digest !== theirs.init_digest;
  });
  const named = list(unlike.map(({ reference, candidate }) => `${candidate.label} with ${reference.label}`));
  const cure = "The test holds, but seeding the model's weights would cancel more noise.";
  if (named) yield { cause: `Some pairs share a seed but not their initial weights: ${named}.`, cure };
}

/** Shards of tokens only: several epochs are usual in fine-tuning, whose files count none. */
function findRepeatedData({ recipe }: RunTask, steps: number, corpus: Corpus | null): Finding | false {
  const { batch, accumulate, context, sampling } = recipe;
  const windows = sum((corpus?.train ?? []).map(({ tokens }) => countWindows(tokens, context)));
  const epochs = (steps * batch * accumulate) / windows;
  const repeated = 1 - (sampling === "shuffle" ? Math.min(1, epochs) : -Math.expm1(-epochs)) / epochs;
  if (windows === 0 || !(repeated > (sampling === "shuffle" ? 0 : REPEATED_SHARE))) return false;
  const cause = `Training data is repeated: a run draws ${whole(epochs * windows * context)} tokens${sampling === "random" ? " with replacement" : ""}, ${figure(epochs)} times the corpus, so about ${percent(repeated)} of them were seen before.`;
  return { cause, cure: "The gap may not carry over to fresh data: use a larger corpus." };
}

export function findOverlap(corpus: Corpus | null): Finding | undefined {
  if (!corpus?.overlap) return undefined;
  const { rows, first } = corpus.overlap;
  const cause = `${whole(rows)} of the ${whole(corpus.val.rows ?? 0)} validation rows also ${rows === 1 ? "occurs" : "occur"} in training, the first at ${first}.`;
  return { cause, cure: "The loss on those rewards memorising: remove them." };
}

function describeCutRows({ record }: Run): string[] {
  const { train, val } = record?.examples ?? {};
  const fates = { cut: "were cut", dropped: "were left out, as their answer starts beyond it" };
  return (["cut", "dropped"] as const).flatMap((key) => {
    if (!record || !train || !val || train[key] + val[key] === 0) return [];
    const rows = `${whole(train[key])} of ${whole(train.rows)} training rows and ${whole(val[key])} of ${whole(val.rows)} validation rows`;
    return `At a context of ${whole(record.task.recipe.context)} tokens, ${rows} ${fates[key]}.`;
  });
}

export function findLongWarmup(tasks: RunTask[]): Finding | undefined {
  const arms = tasks
    .filter(({ recipe }) => recipe.warmup > recipe.steps)
    .map(({ arm, recipe }) => `${arm} (${whole(recipe.warmup)} steps of ${whole(recipe.steps)})`);
  const cause = `The warm-up is longer than the run in ${list(distinct(arms))}, so the learning rate never reaches its peak.`;
  return arms.length > 0 ? { cause, cure: "Lower recipe.warmup." } : undefined;
}

export function* setup(sample: Sample): Findings {
  const { study, names, steps, trials, runs } = sample;
  // In a plan, such differences are the subject.
  const unlike = bothSides(trials).length > 0 ? [] : [findOtherSchedules(sample), findOtherSettings(sample)];
  const pooled = study?.plan.poolEnvironments === false ? "" : describeEnvironments(bothSides(runs));
  for (const cause of [...unlike, pooled && `The runs differ in ${pooled}, and are pooled.`])
    if (cause) yield { cause, cure: "The gap may come from that: match them, unless that is the change." };
  yield* findOtherWeights(sample);

  const tasks = bothSides(mapSides(names, (arm) => (study ? seedTasks(study.plan, arm).slice(0, 1) : [])));
  const corpora = tasks.map((task) => study && corpusOf(study.plan, task));
  const repeated = tasks.map((task, at) => {
    const side = task.arm === names.reference ? "reference" : "candidate";
    return findRepeatedData(task, steps?.[side] ?? 0, corpora[at] ?? null);
  });
  const cut = distinct(bothSides(runs).flatMap(describeCutRows));
  const found = [
    repeated.findLast(Boolean),
    findOverlap(corpora.at(-1) ?? null),
    ...cut.map((cause) => ({ cause, cure: "Raise recipe.context to keep them whole." })),
    findLongWarmup(tasks),
  ];
  for (const finding of found) if (finding) yield finding;
}
