/** Will it fit? Names a model and its arms to `python -m yardstick.fit`, which traces a training step. */

import { existsSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { z } from "zod";
import { InputError, suggest } from "../core/errors";
import { TRAINED_MODELS } from "../core/models";
import { fetchHubFiles } from "../corpus/hub/fetch-files";
import { HUB_REPO } from "../corpus/source";
import { isFolder, isObject, type JsonObject } from "../files/read";
import { readText } from "../files/text";
import type { Fit } from "../plots/fit";
import { resolveLora } from "../workloads/finetuning/settings";
import { BUILT_IN_OPTIMIZERS } from "../workloads/trainer/optimizers";
import { setUpTraining } from "./python/extras";
import { lastLine, readRequirements, type SetupOptions } from "./python/interpreter";

export interface FitOptions extends Pick<SetupOptions, "onMessage" | "signal"> {
  /** The sizes of GPU to answer for. Default: 24, 40 and 80. */
  gpuGb?: number[];
  /** Tokens in a row. Default: 1,024. */
  context?: number;
  /** Built-in optimizers; `NAME+lora` trains adapters, and `lora` is `ref+lora`. Default: the common ones, both ways. */
  arms?: string[];
  /** How many GPUs share the model under FSDP2. Default: 1. */
  gpus?: number;
  /** Whether gradients are accumulated over several batches. Default: false. */
  accumulate?: boolean;
  /** Default: 16. */
  loraRank?: number;
}

/** None of these needs a package of its own to be estimated. */
const COMMON = "ref adamw_bf16 flash flash_gr bitsandbytes torchao torchao_4bit muon adafactor".split(" ");
const WITH_LORA = "+lora";
const MOST_CONFIG_BYTES = 4 * 2 ** 20;

function parseConfig(file: string): JsonObject {
  try {
    const config: unknown = JSON.parse(readText(file, MOST_CONFIG_BYTES));
    if (isObject(config) && typeof config.model_type === "string") return config;
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    throw new InputError(`${file} is not JSON (${error.message}). Give the model's config.json.`);
  }
  throw new InputError(`${file} has no "model_type". Give the config.json that transformers saves.`);
}

/** Nothing for a built-in model. Of a hub model, only this file is downloaded. */
async function readConfig(model: string, signal?: AbortSignal): Promise<JsonObject | undefined> {
  if (TRAINED_MODELS.some((name) => name === model)) return undefined;
  if (isFolder(model)) return parseConfig(join(model, "config.json"));
  if (existsSync(model) || model.endsWith(".json")) return parseConfig(model);
  if (!HUB_REPO.test(model)) {
    throw new InputError(
      `"${model}" is no file, folder, built-in language model or hub name like owner/name. ${suggest(model, TRAINED_MODELS)}`,
    );
  }
  const files = await fetchHubFiles({ repo: { type: "model", name: model } }, [["config.json"]], { signal });
  return parseConfig(files.flat()[0] ?? "");
}

function resolveArm(name: string, rank: number | undefined, isPretrained: boolean) {
  const base = name === "lora" ? "ref" : name.replace(/\+lora$/, "");
  const optimizer = BUILT_IN_OPTIMIZERS.get(base);
  if (!optimizer) {
    const hint = suggest(base, [...BUILT_IN_OPTIMIZERS.keys(), "lora"]);
    throw new InputError(`--arms: no built-in optimizer is called "${base}". ${hint}`);
  }
  if (base === name) return { name, optimizer };
  if (!isPretrained) throw new InputError(`--arms: ${name} needs a hub model or a config.json. Remove it.`);
  return { name, optimizer, lora: resolveLora({ rank }) };
}

function listArms({ arms, accumulate, loraRank }: FitOptions, isPretrained: boolean) {
  const adapted = isPretrained ? COMMON.map((name) => (name === "ref" ? "lora" : name + WITH_LORA)) : [];
  const names = new Set(arms ?? [...COMMON, ...adapted]);
  const listed = [...names].map((name) => resolveArm(name, loraRank, isPretrained));
  const releasing = listed.filter(({ optimizer }) => optimizer.kind === "flash" && optimizer.gradientRelease);
  if (!accumulate) return listed;
  if (arms && releasing[0])
    throw new InputError(`--arms: ${releasing[0].name} releases its gradients, so it cannot --accumulate.`);
  return listed.filter((arm) => !releasing.includes(arm));
}

const Sizes = z.object({
  gpuGb: z.array(z.number().positive().max(10_000)).min(1),
  context: z.int().min(2).max(131_072),
  gpus: z.int().min(1).max(65_536),
  loraRank: z.int().min(1).max(4096),
});

/** The memory of a training step and the largest batch, for each arm. It needs no GPU and no weights. */
export async function estimateFit(model: string, options: FitOptions = {}): Promise<Fit> {
  const { gpuGb = [24, 40, 80], context = 1024, gpus = 1, accumulate = false, signal } = options;
  const [fault] = Sizes.partial().safeParse(options).error?.issues ?? [];
  if (fault) throw new InputError(`estimateFit's ${String(fault.path[0])}: ${fault.message}.`);
  const config = await readConfig(model, signal);
  const arms = listArms(options, config !== undefined);
  const uncommon = arms.filter(({ name }) => !COMMON.includes(name.replace(WITH_LORA, "")));
  const requires = uncommon.flatMap(({ optimizer }) => ("requires" in optimizer ? optimizer.requires : []));
  if (config) requires.push(...readRequirements("finetuning"));
  const extras = { requires: [...new Set(requires)].sort() };
  const { executable, env } = await setUpTraining(extras, false, options);
  const { stdout } = await execa(executable, ["-m", "yardstick.fit"], {
    input: JSON.stringify({ model, config, context, gpus, accumulate, arms, gpuGb: [...new Set(gpuGb)] }),
    env: { ...env, CUDA_VISIBLE_DEVICES: "", OMP_NUM_THREADS: "1" },
    cancelSignal: signal,
  });
  const { refusal, positions, ...answer } = JSON.parse(lastLine(stdout));
  if (refusal) throw new InputError(refusal);
  const notes = [
    positions < context && `${model} takes only ${positions} tokens, so a study would refuse longer rows.`,
    "This is the memory probe's eager step. A study on one GPU runs a captured step, whose peak differs.",
    "QLoRA, fp8, fp32 products and your own transforms are not estimated. A study's memory probe measures them.",
    gpus > 1 &&
      "FSDP2 is arithmetic on the one-GPU trace. It has not been held against any GPU, and does not check that the optimizer supports sharding.",
    "Held against real peaks on an H100: GPT-2, Llama, GPT-NeoX and Gemma 3 up to 8B, with fp32, bf16, FlashOptim and 8-bit AdamW, checkpointing and LoRA.",
    "Not held against a GPU: other architectures, other optimizers, and accumulation.",
  ];
  return { model, context, gpus, accumulate, ...answer, notes: notes.filter(Boolean) };
}
