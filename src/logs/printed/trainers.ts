/** What each known trainer prints. */

import { about } from "../names";
import { NUMBER } from "../numbers";
import type { Source } from "../source";
import { BAR } from "./fields";
import { type Format, type Groups, ownOrLast, ownStep, type Sighting, type Step, toCount } from "./format";
import { BY_BATCH, COUNT, inBatches, pattern, STEP } from "./general";

/** The step of a batch in an epoch that is counted from 1. */
const acrossEpochs = ({ round, size, batch }: Groups) =>
  round ? (Number(round) - 1) * Number(size) + Number(batch) : undefined;

/** For a script that evaluates `lead` steps after the last one printed. At a start or a resume, only the next tells. */
const evaluatesAfter =
  (lead: number) =>
  (seen: Sighting): Step => {
    const { last, isResult } = seen;
    const step = (next?: number) =>
      Math.max(0, lead + (next !== undefined && next <= (last ?? next) ? next - 1 : (last ?? 0)));
    return ownStep(seen) ?? (isResult ? step : null);
  };

/**
 * An iteration is a micro-batch, and the first line of each step counts. A validation loss on such a line repeats the
 * latest evaluation, which has a line of its own unless it is the initial one.
 */
const LITGPT: Format = {
  name: "litgpt",
  parts: [
    /(?:Epoch \d+ \| )?iter (?<iter>\d+) (?:\| )?step (?<step>\d+)(?=.*? val[^:|]{0,40}: (?<shown>\S+)|)/i,
    /(?:iter|step) (?<at>\d+):(?=.*? val loss (?<measured>[^\s,]+))|(?<final>Final evaluation)/i,
  ],
  step({ name, text, own, before }) {
    const [at, iter, step] = [Number(own.at), Number(before.iter), Number(before.step ?? 0)];
    if (at === 0) return 0;
    // Whichever word it prints, the number counts iterations, or in some forks steps.
    if (own.at) return step ? (at - step < iter - at ? at : Math.round((at * step) / iter)) : null;
    if (!own.iter) return own.final ? step : null;
    if (about(name).kind !== "val") return Number(own.step) === step ? "skip" : Number(own.step);
    if (own.shown === before.shown || before.measured || /^\d+$/.test(text)) return "skip";
    // A log that starts in mid-run does not say when its first value was measured.
    return before.step || Number(own.step) <= 1 ? step : null;
  },
  seed: /\bSeed set to (\d+)/i,
};

/** In order: the first whose mark is found is taken. */
const KNOWN: Format[] = [
  {
    // Yardstick's own NAME.log.
    mark: /\] (held-out|validation) loss after \d+ steps /,
    parts: [
      pattern(String.raw`\] (?<name>held-out|validation) loss after (?<step>\d+) steps (?<value>${NUMBER})`),
      STEP,
    ],
    rename: (name, own) => (own.name ? "val_loss" : name),
  },
  {
    // main.log, where `eval` is the accuracy on HellaSwag.
    name: "llm.c",
    mark: /(^|\s)s:\d+\s+(trl|tel):/im,
    parts: [/(?:^|\s)s:(?<step>\d+)/i],
    rename: (name) => name.replace(/^eval$/i, "hellaswag"),
  },
  {
    name: "modded-nanogpt",
    mark: /\bstep:\d+\/\d+\s+(val|train)_loss:/i,
    parts: [STEP],
    listing: [/^(import \w|from [\w.]+ import )/, /^={50,}\s*$/],
  },
  {
    // `step` lines are evaluations on both splits, and `iter` lines single batches.
    name: "nanogpt",
    mark: /\bstep \d+: train loss \S+ val loss |\biter \d+: loss \S+ time /i,
    parts: [STEP, /^(?<step>\d+)(?= \| loss )/],
    rename: (name, own) =>
      about(name).isLoss ? `${/step/i.test(own.counter ?? "") ? "step" : "iter"}: ${name}` : name,
  },
  {
    name: "build-nanogpt",
    mark: /^\s*\d+[ \t]+(train|val)[ \t]+(-?[\d.,e+-]+|nan)\s*$/im,
    parts: [/^(?<step>\d+)(?=\s+[a-z])/i],
  },
  // Printed, llm.c counts steps from 1 and evaluates after them; build-nanogpt counts from 0 and evaluates before.
  { name: "llm.c", mark: /\bstep +\d+\/\d+(:| \|) (train )?loss /i, parts: [STEP], step: evaluatesAfter(0) },
  { name: "build-nanogpt", mark: /\bstep +\d+ \| loss: .*\bdt: /i, parts: [STEP], step: evaluatesAfter(1) },
  {
    // speedrun.sh prints its stages one after another. Fine-tuning has its own words, and a validation loss.
    name: "nanochat",
    mark: /\bstep \d+(\/\d+)? \([\d.,]+%\) \| loss: |\bStep \d+ \| Validation bpb: /i,
    parts: [STEP],
    rename: (name) => name.replace(/^Training loss$/i, "loss"),
    traits: { isListed: (name) => /^Validation bpb$/i.test(name) },
  },
  {
    name: "torchtitan",
    mark: /\bstep: +\d+\s+loss: +\S+\s+(grad_norm|memory): /i,
    parts: [/(?<validate>validate )?step: +(?<step>\d+)/i],
    rename: (name, own) => (own.validate && about(name).isMetric ? `validate ${name}` : name),
    placeholder: [
      /^-(?!nan|inf)/i,
      "With pipeline parallelism only the last stage has the loss: log that rank, with LOG_RANK.",
    ],
  },
  {
    // GPT-NeoX and Megatron-DeepSpeed print the same.
    name: "megatron",
    mark: /\biteration +\d+\/ *\d+ \|.*\blm.loss: /i,
    parts: [
      /\biteration +(?<step>\d+)\/ *(?<total>\d+) \|/i,
      /\b(?<set>(?:valid|test)\S*) (?:loss|results) at (?:iteration (?<step>\d+)(?<subset> \[[^\]|]+\])?)?(?:[^|]*?(?<test>test) (?:set|data))?[^|]*\|/i,
    ],
    step: (seen) => (seen.own.set ? (ownStep(seen) ?? seen.last ?? 0) : ownStep(seen)),
    rename: (name, { set, test, subset = "" }) =>
      set ? `${test ?? set}${subset} ${name.replace(/ value$/, "")}` : name,
  },
  {
    // JSON, simple and tqdm logs. `update` is a fractional epoch, and a line with bars between its values is a mean.
    name: "fairseq",
    mark: /\bepoch\b.*loss\b.*num_updates"?[:= ]+"?\d/,
    parts: [
      pattern(String.raw`"?\b\w*num_updates"?[:= ]+"?(?<step>${COUNT})`),
      /valid on ["'](?<subset>[\w.-]+)["'] subset(?<closing> \|)?/,
      /epoch \d+ (?<mean>\|)/,
      /^.*?(?=\{")/,
    ],
    // Until late 2018, an evaluation's line had no count of updates.
    step: (seen) => ownStep(seen) ?? (seen.own.closing ? (seen.last ?? null) : null),
    rename(name, { subset, mean }) {
      const bare = name.replace(subset ? /^(val|test) |^valid_/ : /^(val|train|test) /, "");
      if (!(subset || mean) || !about(bare).isMetric) return bare;
      return `${subset && about(subset).split === "unknown" ? "valid_" : ""}${subset ?? "train"}_${bare}`;
    },
    traits: { lossUnit: "bits" },
  },
  {
    // In 2017, fairseq counted only epochs and their batches.
    name: "fairseq",
    mark: /\| epoch \d+.*(\| s\/checkpoint |\bloss=\S+ \(\S+\), wps=)/,
    parts: [
      /valid on '(?<subset>[\w.-]+)' subset/,
      /\bepoch (?<epoch>\d+)/,
      BAR,
      /(?<batch>\d+) \/ (?<batches>\d+)/,
    ],
    step({ own: { epoch, batch, batches, subset } }) {
      if (!epoch || !batch) return toCount(epoch) ?? null;
      return subset ? "skip" : Number(epoch) - 1 + Number(batch) / Number(batches);
    },
    rename: (name, { subset = "valid" }) => (subset === "valid" ? name : `${name} ${subset}`),
    x: "epoch",
    traits: { lossUnit: "bits" },
  },
  {
    ...LITGPT,
    mark: /\bEpoch \d+ \| iter \d+ step \d+ \| .*(loss train: |loss.*\biter time: )/i,
    rename: (name) => (/^val( loss)?$/i.test(name) ? "loss val" : name),
  },
  // lit-gpt before March 2024, and its forks, such as TinyLlama.
  { ...LITGPT, mark: /\biter \d+ (\| )?step \d+: loss .*\biter time: /i },
  {
    // A step's metrics follow it, one a line, and so do those of an evaluation.
    name: "olmo",
    mark: /\[step=\d+\/[^\]]+\]\s*\n[^\n=]*\w\/[^\n=]+=/,
    parts: [/\[step=(?<step>\d+)\/(?<total>\d+)?[^\]]*\]/, /^(?<name>[\w-]+\/[^=]{1,200})=(?<value>\S+)$/],
    step: ({ own, before }) => (own.name ? Number(before.step ?? 0) : null),
  },
  {
    // Composer's console logger does the same.
    name: "composer",
    mark: /\[batch=\d+\/\d+\]:\s*\n[^\n]*\bTrain \S+: /,
    parts: [
      /\[epoch=(?<round>\d+)\]\[batch=(?<batch>\d+)\/(?<size>\d+)\]/,
      /\[batch=(?<step>\d+)\/(?<total>\d+)\]/,
      /\b(?<name>(?:Train|Eval) \S+): (?<value>\S+)$/,
    ],
    step: ({ own, before }) => (own.name ? (acrossEpochs(before) ?? Number(before.step ?? 0)) : null),
  },
  {
    // A table for each rollout, in which the episodes' means stand above the step.
    name: "stable-baselines3",
    mark: /^\| +total_timesteps +\| +\d/m,
    parts: [/^\| +total_timesteps +\| +(?<step>\d+)/, /^\| +(?<name>\w+) +\| +(?<value>\S+)/],
    step: ({ name, before }) =>
      /^(ep_|mean_|success_)/.test(name) ? (next) => next ?? Number(before.step) : Number(before.step ?? 0),
    rename: (name) => name.replace(/^mean_/, "eval/mean_"),
    x: "timesteps",
  },
  { name: "torchtune", mark: /^Step \d+ \| loss:[^\s]+ .*\blr:/m, parts: [STEP] },
  { name: "torchtune", mark: /\b\d+\|\d+\|Loss: /, parts: [/\b\d+\|(?<step>\d+)\|/, BAR], step: ownOrLast },
  {
    // An epoch's closing line has its means. `evaluate()` prints a line like it, over another number of batches.
    name: "keras",
    mark: /^\s*(\d+\/\d+ (\[[=>.]+\]|[━â]\S*) )?(\d+\/\d+ )?(- )?\d+s\b.* - (\S+: \S+ - )*loss: /im,
    parts: [
      /Epoch (?<step>\d+)\/(?<total>\d+)(?<size>)/i,
      /(?<![\d/])(?<size>\d+)\/\k<size>(?![\d/])|^(?<old>- \d+s)/,
      /(?<running>\d+\/(?:\d+|Unknown))/,
    ],
    step({ own, before }) {
      if (!own.size && !own.old) return own.running ? "skip" : null;
      return !before.size || before.size === own.size ? (toCount(own.step ?? before.step) ?? null) : null;
    },
    x: "epoch",
    redrawn: true,
  },
  {
    // Validation prints its progress with an `eta`, and then its results without.
    name: "mmengine",
    mark: /\b(Epoch|Iter)\(train\) +\[/i,
    parts: [
      /Epoch\(train\) +\[(?<round>\d+)\]\[ *(?<batch>\d+)\/(?<size>\d+)\]/i,
      /Iter\(train\) +\[ *(?<step>\d+)\/(?<total>\d+)\]/i,
      /(?:Epoch|Iter)\((?<set>val|test)\) +(?:\[(?<after>\d+)\])?\[[ \d/]+\](?<running> +eta)?/i,
    ],
    step(seen) {
      const { own, before, last = 0 } = seen;
      if (!own.set) return acrossEpochs(own) ?? ownStep(seen);
      return own.running ? "skip" : own.after && before.size ? Number(own.after) * Number(before.size) : last;
    },
    rename: (name, { set }) => (set ? `${set} ${name}` : name),
  },
  {
    // PyTorch's ImageNet example and its heirs, DeiT and timm, print a batch's value and then, in brackets, the mean
    // so far. An evaluation closes with a starred line, with means that have no `lr`, or in timm with its last batch.
    ...BY_BATCH,
    mark: /\b(Epoch: \[\d+\] *|Train: \d+ )\[ *\d+\/\d+.*\bloss:? +[\d.e+-]+ \( *\d/i,
    rewrite(line) {
      const said = line
        .replace(/\* +(?=(Acc|Prec)@1 )|Averaged stats:(?!.*\blr\b)/, "val: ")
        .replace(/\bTest( \(EMA\))?: \[ *(\d+)\/\2\](?= +Time:)/, "val:$1");
      const isClosing = said !== line || line.includes("Averaged stats:");
      return isClosing ? said.replace(/\S+ \( *([\d.e+-]+|nan|inf)\)/g, "$1") : line;
    },
    parts: [/\((?<ema>EMA)\)/, ...BY_BATCH.parts],
    // Their epochs count from 0, also where a resumed log does not show it.
    step: (seen) => BY_BATCH.step?.({ ...seen, own: { ...seen.own, zero: "0" } }) ?? null,
    rename: (name, own) => (own.ema ? `${name} EMA` : inBatches(name, own)),
  },
];

export function findKnownFormat(source: Source): Format | undefined {
  for (const block of source.blocks()) {
    const starts = block.replace(/^(.{1000}).+/gm, "$1").replace(/\n\s+/g, "\n");
    const format = KNOWN.find(({ mark }) => mark?.test(starts));
    if (format) return format;
  }
  return undefined;
}
