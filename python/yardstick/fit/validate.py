"""`python -m yardstick.fit.validate`: real peaks of randomly initialised models, beside the estimates.

Each case runs at the largest batch that is said to fit, with the allocator held to that size of GPU.
"""

import argparse
import json
import operator
import os
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass
from multiprocessing import get_context
from pathlib import Path

import torch

from yardstick.fit.estimate import CUDA_CONTEXT, GB, Arm, Estimate
from yardstick.fit.models import Model
from yardstick.fit.optimizers import RECIPE
from yardstick.info import default_device, describe_environment, has_bf16
from yardstick.optim.arms import FLASH
from yardstick.optim.build import build_optimizer
from yardstick.plan import Json, Lora, OptimizerSpec
from yardstick.probes.memory import measure_peak
from yardstick.train.trainer import release_gpu

TOLERANCE, CONTEXT = 0.1, 1024
BF16 = OptimizerSpec(kind="import", path="torch.optim.AdamW", args={"fused": True}, weights="bf16")
ARMS = {
    "ref": Arm("ref", OptimizerSpec()),
    "flash": Arm("flash", FLASH),
    "adamw_bf16": Arm("adamw_bf16", BF16),
    "bitsandbytes": Arm("bitsandbytes", OptimizerSpec(kind="import", path="bitsandbytes.optim.AdamW8bit")),
    "lora": Arm("lora", OptimizerSpec(), Lora(rank=16, alpha=32, dropout=0)),
}
SETUPS = [(arm, False) for arm in ARMS] + [(arm, True) for arm in ("ref", "flash", "lora")]  # checkpointed?


def shape(kind: str, layers: int, width: int, hidden: int, heads: int, kv_heads: int, vocab: int) -> Json:
    return {
        "model_type": kind,
        "num_hidden_layers": layers,
        "hidden_size": width,
        "intermediate_size": hidden,
        "num_attention_heads": heads,
        "num_key_value_heads": kv_heads,
        "head_dim": width // heads,
        "vocab_size": vocab,
        "max_position_embeddings": 131072,
    }


GEMMA = {"dtype": "bfloat16", "sliding_window": 512}
MODELS = {
    "llama-0.1b": shape("llama", 30, 576, 1536, 9, 3, 49152) | {"tie_word_embeddings": True},
    "neox-0.2b": shape("gpt_neox", 12, 768, 3072, 12, 12, 50304),
    "gemma-0.8b": shape("gemma3_text", 24, 1024, 6144, 4, 1, 262144) | GEMMA,
    "neox-1.4b": shape("gpt_neox", 24, 2048, 8192, 16, 16, 50304),
    "gemma-3.8b": shape("gemma3_text", 32, 2560, 10240, 10, 5, 262144) | GEMMA,
    # Llama-3.1-8B's shape, as configs/recipes/llama3_1/README.md of Oumi lists it: 8,030,261,248 parameters.
    "llama-8b": shape("llama", 32, 4096, 14336, 32, 8, 128256) | {"dtype": "bfloat16"},
}


@dataclass(frozen=True)
class Case:
    model: str
    arm: str
    checkpointing: bool
    context: int = CONTEXT

    def open(self) -> Model:
        return Model(self.model, self.context, MODELS[self.model])

    def estimate(self) -> Estimate:
        return Estimate(self.open(), ARMS[self.arm], self.checkpointing)


def measure(model: Model, arm: Arm, checkpointing: bool, batch: int, device: torch.device) -> int:
    """The peak of the second step, as in the memory probe. The model's tensors are replaced."""
    model.prepare(arm.optimizer.weights, arm.lora)

    def set_up() -> Callable[[], object]:
        model.module.to_empty(device=device).tie_weights()
        for tensor in (*model.module.parameters(), *model.module.buffers()):
            tensor.data.normal_(std=0.02) if tensor.is_floating_point() else tensor.data.zero_()
        passes = model.passes(batch, checkpointing)
        optimizer = build_optimizer(model.module, arm.optimizer, RECIPE).optimizer

        def step() -> None:
            passes()
            optimizer.step()

        step()
        return step

    return measure_peak(device, set_up, operator.call)[1]


def compare(case: Case, estimate: Estimate, gpu_gb: float, batch: int) -> Json:
    """`peak_bytes` is None if it runs out of memory."""
    release_gpu()
    torch.cuda.set_per_process_memory_fraction((gpu_gb * GB - CUDA_CONTEXT) / torch.cuda.mem_get_info()[1])
    peak = None
    with suppress(torch.OutOfMemoryError):
        peak = measure(case.open(), ARMS[case.arm], case.checkpointing, batch, torch.device("cuda"))
    said = {"said_to_fit": batch <= estimate.max_batch(gpu_gb * GB), "estimated_bytes": estimate.peak(batch)}
    return {**asdict(case), "gpu_gb": gpu_gb, "batch": batch, **said, "peak_bytes": peak}


def holds(row: Json) -> bool:
    if row["peak_bytes"] is None:
        return not row["said_to_fit"]
    return abs(row["estimated_bytes"] / row["peak_bytes"] - 1) < TOLERANCE


def main() -> int:
    parser = argparse.ArgumentParser(prog=f"python -m {__spec__.name}", description=__doc__)
    parser.add_argument("out", type=Path, help="gets a line of JSON for the machine, and one for each case")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--gpu-gb", nargs="+", type=float, default=[24, 80], metavar="N")
    given, device = parser.parse_args(), default_device()
    if not has_bf16(device) or max(given.gpu_gb) * GB > torch.cuda.mem_get_info()[1]:
        parser.error("it needs a GPU with bf16, from Ampere on, that is as large as each --gpu-gb")
    cases, misses = [Case(model, *setup) for model in given.models for setup in SETUPS], 0
    hide_gpu, sizes = ("CUDA_VISIBLE_DEVICES", ""), given.gpu_gb  # other cores estimate while it measures
    pool = ProcessPoolExecutor(max((os.cpu_count() or 1) - 2, 1), get_context("spawn"), os.putenv, hide_gpu)
    with given.out.open("w") as out:
        packages = ["transformers", "peft", "flashoptim", "bitsandbytes"]
        print(json.dumps(describe_environment(device, packages)), file=out)
        for case, estimate in zip(cases, pool.map(Case.estimate, cases), strict=True):
            largest = {(size, max(estimate.max_batch(size * GB), 1)) for size in sizes}  # 1 if none fits
            for row in (compare(case, estimate, *each) for each in sorted({(max(sizes), 1), *largest})):
                print(json.dumps(row), file=out, flush=True)
                print("holds " if holds(row) else "MISSES", *row.values(), flush=True)
                misses += not holds(row)
    print(f"{misses} off by {TOLERANCE:.0%} or more, or out of memory where said to fit.")
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
