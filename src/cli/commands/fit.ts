import type { Command } from "commander";
import type { FitOptions } from "../../launch/fit";
import { numberFlag, wholeNumber } from "../numbers";

const size = numberFlag(
  (gb) => gb > 0 && gb <= 10_000,
  "sizes in GB up to 10000, such as 24 80, and the model before them",
);
const addSize = (text: string, sizes: number[] = []): number[] => [...sizes, size(text)];

async function fit(model: string, options: FitOptions & { json?: boolean }): Promise<void> {
  const { estimateFit } = await import("../../launch/fit.js");
  const estimate = await estimateFit(model, { ...options, onMessage: console.error });
  if (options.json) return console.log(JSON.stringify(estimate));
  const { plotFit } = await import("../../plots/fit.js");
  const { plainText } = await import("../../notebook/show.js");
  const { caption, table, warnings } = plotFit(estimate);
  const text = plainText({ kind: "frame", table, rows: table.rows.length });
  console.log([caption.replaceAll(". ", ".\n"), text, warnings.join("\n")].join("\n\n"));
}

export function register(program: Command): void {
  program
    .command("fit")
    .description("estimate each optimizer's memory and largest batch, without a GPU or weights")
    .argument("<model>", "a hub name, a config.json or its folder, or a built-in model")
    .option("--gpu-gb <sizes...>", "the GPU sizes to answer for (default: 24 40 80)", addSize)
    .option("--context <tokens>", "tokens in a row (default: 1024)", wholeNumber(2, 131_072))
    .option("--arms <names...>", "built-in optimizers, each as NAME or NAME+lora (default: the common ones)")
    .option("--gpus <count>", "shard over this many GPUs with FSDP2", wholeNumber(1, 65_536))
    .option("--accumulate", "keep gradients from batch to batch, as accumulation does")
    .option("--lora-rank <rank>", "the adapters' rank (default: 16)", wholeNumber(1, 4096))
    .option("--json", "print JSON")
    .addHelpText(
      "after",
      "\nExamples:\n  yardstick fit HuggingFaceTB/SmolLM2-135M-Instruct --gpu-gb 24 80 --context 2048\n" +
        "  yardstick fit config.json --gpus 8 --arms ref flash lora",
    )
    .action(fit);
}
