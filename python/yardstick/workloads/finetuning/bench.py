"""Our fine-tuning against transformers' `Trainer`, on the same batches. Prints one JSON line for each run."""

import argparse
import os
import sys
import time
from contextlib import nullcontext, redirect_stdout
from dataclasses import replace
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
import transformers
from torch import Tensor
from torch.nn.attention import sdpa_kernel

from yardstick.info import default_device, describe_environment, has_bf16
from yardstick.plan import Json, Plan, Pretrained, Run
from yardstick.records import to_json
from yardstick.train.engine import ANY_LENGTH
from yardstick.train.loop import Controls, train
from yardstick.train.trainer import Trainer, lr_factor, release_gpu
from yardstick.workloads.finetuning.engine import row_lengths
from yardstick.workloads.finetuning.model import fetch
from yardstick.workloads.finetuning.packing import packed_attention
from yardstick.workloads.finetuning.workload import Finetuning

# Liger patches transformers for the whole process, so it comes last.
PEERS = ["compiled", "compiled, Liger's loss", "Liger", "compiled, Liger"]
SIDES = ["ours", "ours, eager", "Trainer", *(f"Trainer, padding-free, {peer}" for peer in PEERS)]


class InOrderTrainer(transformers.Trainer):
    def _get_train_sampler(self, *_: Any, **__: Any) -> Any:
        return range(len(self.train_dataset))

    def create_scheduler(self, *_: Any, **__: Any) -> Any:
        self.lr_scheduler = torch.optim.lr_scheduler.LambdaLR(self.optimizer, self.schedule)
        return self.lr_scheduler


class Clock(transformers.TrainerCallback):
    """It leaves the first steps, in which `Trainer` may compile, out of the time and the peak."""

    def __init__(self, untimed: int) -> None:
        self.untimed, self.times = untimed, list[float]()

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.global_step in (self.untimed, state.max_steps):
            if args.device.type == "cuda":
                torch.cuda.synchronize()
                if state.global_step == self.untimed:
                    torch.cuda.reset_peak_memory_stats()
            self.times.append(time.perf_counter())


def collate(rows: list[Tensor]) -> Json:
    batch = torch.stack(rows)
    lengths = row_lengths(batch)
    tokens, labels = batch[..., : lengths.max()].unbind(1)
    mask = torch.arange(tokens.shape[1]) < lengths[:, None]
    return {"input_ids": tokens.contiguous(), "labels": labels.contiguous(), "attention_mask": mask.long()}


def flatten(rows: list[Tensor]) -> Json:
    """By transformers' own collator for padding-free training."""
    collator = transformers.DataCollatorWithFlattening(return_flash_attn_kwargs=True)
    cut = (row[:, : row_lengths(row)].tolist() for row in rows)
    return collator([{"input_ids": tokens, "labels": labels} for tokens, labels in cut])


def run_transformers(
    run: Run, workload: Finetuning, folder: Path, log_every: int = 500, side: str = ""
) -> Json:
    """`Trainer` with its fused AdamW, given our batches and learning rates.

    Padding-free, it gets our way to torch's FlashAttention, which needs no `flash-attn` package.
    """
    recipe, device = run.recipe, default_device()
    clock, is_flat = Clock(recipe.steps // 4 or 1), "padding-free" in side
    data = workload.batches(run, 0).take(recipe.steps)
    arguments = transformers.TrainingArguments(
        output_dir=str(folder),
        max_steps=recipe.steps,
        per_device_train_batch_size=recipe.batch,
        gradient_accumulation_steps=recipe.accumulate,
        gradient_checkpointing=recipe.activation_checkpointing,
        optim="adamw_torch_fused",
        learning_rate=recipe.lr,
        adam_beta1=recipe.betas[0],
        adam_beta2=recipe.betas[1],
        weight_decay=recipe.weight_decay,
        max_grad_norm=recipe.clip,
        bf16=has_bf16(device),
        use_cpu=device.type == "cpu",
        logging_steps=log_every,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
        remove_unused_columns=False,
        use_liger_kernel="Liger" in side,
        liger_kernel_config=dict.fromkeys(("rope", "rms_norm", "swiglu"), "Liger's loss" not in side),
        torch_compile="compiled" in side,
    )
    model = workload.build_model(run)
    collator = flatten if is_flat else collate
    trainer: Any = InOrderTrainer(model, arguments, collator, list(data.flatten(0, 2)), callbacks=[clock])
    trainer.schedule = lambda step: lr_factor(recipe, min(step, recipe.steps - 1))
    trainer.remove_callback(transformers.PrinterCallback)
    with packed_attention(model) if is_flat else nullcontext():
        trainer.train()
    peak = torch.cuda.max_memory_allocated() if device.type == "cuda" else None
    rows = list(workload.validation_rows(run))
    batches = [collate(rows[at : at + recipe.batch]) for at in range(0, len(rows), recipe.batch)]
    counts = [int((batch["labels"] >= 0).sum()) for batch in batches]
    with torch.no_grad():
        losses = [
            model.eval()(**{k: v.to(device) for k, v in batch.items()}).loss.item() for batch in batches
        ]
    return {
        "tokens_per_s": int(row_lengths(data[clock.untimed :]).sum()) / (clock.times[1] - clock.times[0]),
        "peak_bytes": peak,
        "val_loss": sum(loss * count for loss, count in zip(losses, counts, strict=True)) / sum(counts),
        "losses": [entry["loss"] for entry in trainer.state.log_history if "loss" in entry],
    }


def let_liger_compile() -> None:
    """Inductor cannot lower its loss (Liger-Kernel issue 1327). That stays eager, as does what else fails."""
    from liger_kernel.transformers.model import loss_utils

    loss = loss_utils.fixed_fused_linear_cross_entropy
    loss_utils.fixed_fused_linear_cross_entropy = torch.compiler.disable(loss)
    torch._dynamo.config.suppress_errors = True


def measure(side: str, run: Run, workload: Finetuning, folder: Path) -> Json:
    if "compiled, Liger" in side:
        let_liger_compile()
    if side.startswith("Trainer"):
        torch.use_deterministic_algorithms(False)
        with sdpa_kernel(ANY_LENGTH):  # left to itself, it is several times slower on new lengths
            found = run_transformers(run, workload, folder, side=side)
    else:
        run = replace(run, recipe=replace(run.recipe, compile=side == "ours"))
        found = train(Trainer(default_device()), run, workload, Controls(folder / "run.csv")) or {}
        found["val_loss"] = found["evals"][-1]["loss"]
    return {key: found[key] for key in ("tokens_per_s", "peak_bytes", "val_loss", "engine") if key in found}


def main() -> None:
    parser = argparse.ArgumentParser(prog=f"python -m {__spec__.name}", description=__doc__)
    parser.add_argument("plan", type=Path, help="a fine-tuning plan, whose fp32 AdamW arms are measured")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--sides", nargs="+", choices=SIDES, default=SIDES[:3])
    given = parser.parse_args()
    os.environ["ACCELERATE_DYNAMO_USE_DYNAMIC"] = "true"  # or `Trainer` compiles twice
    plan = Plan(given.plan)
    tasks = {
        task["arm"]: task
        for task in reversed(plan.tasks)
        if task["kind"] == "run" and task["optimizer"] == {"kind": "reference", "algorithm": "adamw"}
    }
    if given.steps < 2 or not tasks or not plan.raw.get("models"):
        parser.error("it needs 2 steps or more, and a fine-tuning plan with an arm of fp32 AdamW")
    print(to_json(describe_environment(default_device(), ["transformers", "peft"])))
    for side, task in product(sorted(given.sides, key=SIDES.index), reversed(tasks.values())):
        run = plan.run(task)
        assert isinstance(run.model, Pretrained)
        fetch(run.model)
        recipe = replace(run.recipe, steps=given.steps, warmup=given.steps // 20, eval_every=0)
        with TemporaryDirectory() as folder, redirect_stdout(sys.stderr):
            found = measure(side, replace(run, recipe=recipe), Finetuning.open(plan, task), Path(folder))
        release_gpu()
        print(to_json({"arm": run.arm, "side": side, **found}), flush=True)


if __name__ == "__main__":
    main()
