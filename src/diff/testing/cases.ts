/** The benchmark's changes, and the models that each is made to. `training.py` and `models.py` make them. */

const BUGS = {
  "mean of means": "gpt llama lstm",
  "accumulation undivided": "gpt lstm",
  "labels not shifted": "llama lstm",
  "last token masked": "gpt lstm",
  "padding scored": "gpt llama",
  "last row dropped": "llama resnet",
  "batch repeated from step 8": "gpt resnet",
  "label smoothing": "llama resnet lstm",
  "softmax twice": "resnet lstm",
  "attention scale": "gpt llama",
  "mask sees the next token": "gpt llama",
  "norm epsilon": "gpt llama",
  "unbiased variance": "gpt",
  "RoPE base": "llama",
  "RoPE interleaved": "llama",
  "exact GELU": "gpt",
  "GELU for SiLU": "llama",
  "wrong custom backward": "llama",
  "stale residual": "gpt llama",
  "dropout rate": "gpt",
  "one dropout lost": "gpt",
  "positions from 1": "gpt",
  "tied head detached": "gpt llama",
  "initial scale": "gpt llama",
  "batch norm epsilon": "resnet",
  "batch norm momentum": "resnet",
  "batch norm in eval mode": "resnet",
  "reflected padding": "resnet",
  "ReLU before the sum": "resnet",
  "image shifted": "resnet",
  "batch taken for time": "lstm",
  "state detached halfway": "lstm",
  "tensor frozen": "llama lstm",
  "half a tensor frozen": "gpt resnet",
  "tensor left out": "resnet lstm",
  "no zero_grad": "gpt resnet",
  "no clipping": "llama resnet",
  "clip limit": "gpt lstm",
  "no decay": "llama resnet",
  "decay on norms": "gpt resnet",
  "rate 2% higher": "llama lstm",
  beta2: "gpt lstm",
  "Adam epsilon": "gpt llama",
  "Adam for AdamW": "llama lstm",
  "no bias correction": "gpt lstm",
  "epsilon under the root": "llama lstm",
  Nesterov: "resnet",
  "warm-up one step ahead": "gpt resnet",
  "schedule never stepped": "llama lstm",
  "weights clamped": "resnet lstm",
};

const HARMLESS = {
  accumulation: "gpt llama lstm",
  "rows reversed": "gpt llama resnet lstm",
  "attention by hand": "gpt llama",
  "explicit causal mask": "gpt llama",
  "chunked loss": "gpt resnet lstm",
  "loss by hand": "llama resnet lstm",
  "loss scaled and unscaled": "gpt resnet lstm",
  "one product for q, k and v": "gpt llama",
  "layer norm by hand": "gpt",
  "GELU by hand": "gpt",
  "RoPE by complex numbers": "llama",
  "custom backward": "llama",
  checkpointing: "gpt llama",
  "torch.compile": "gpt resnet",
  "channels last": "resnet",
  "normalised in another order": "resnet",
  "pooling for mean": "resnet",
  "ReLU in place": "resnet",
  "sequence in two halves": "lstm",
  "embedding by product": "lstm",
  "fused optimizer": "gpt llama resnet",
  "AdamW by hand": "gpt llama lstm",
  "foreach switched": "gpt resnet",
  "two optimizers": "llama resnet",
  "parameters reversed": "llama lstm",
  renamed: "gpt resnet",
  "clipping by hand": "llama resnet",
  "schedule by hand": "gpt lstm",
  "gradients zeroed in place": "llama resnet",
};

export interface Case {
  change: string;
  kind: string;
  precision: "fp32" | "bf16";
  isBug: boolean;
  /** Changes alternate between the halves. The thresholds were set on the first alone. */
  half: "tuning" | "held out";
}

export const CASES: Case[] = [BUGS, HARMLESS].flatMap((changes) =>
  Object.entries(changes).flatMap(([change, kinds], place) =>
    kinds.split(" ").flatMap((kind) =>
      (["fp32", "bf16"] as const).map((precision) => ({
        change,
        kind,
        precision,
        isBug: changes === BUGS,
        half: place % 2 === 0 ? ("tuning" as const) : ("held out" as const),
      })),
    ),
  ),
);
