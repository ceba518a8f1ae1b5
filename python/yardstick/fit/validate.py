"""`python -m yardstick.fit.validate`: real peaks of randomly initialised models, beside the estimates.

On a GPU each case runs at the largest batch that is said to fit there, so one that does not shows.
"""

import argparse
import gc
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch

from yardstick.fit.estimate import GB, Arm, Estimator
from yardstick.fit.models import PretrainedModel
from yardstick.fit.optimizers import RECIPE
from yardstick.info import default_device, has_bf16
from yardstick.optim.arms import ARMS
from yardstick.optim.build import build_optimizer
from yardstick.plan import Json, Lora, OptimizerSpec
from yardstick.probes.peak import measure_peak

TOLERANCE = 0.1
BF16 = OptimizerSpec(kind="import", path="torch.optim.AdamW", args={"fused": True}, weights="bf16")
REF, FLASH, ADAMW_BF16 = Arm("ref", ARMS["ref"]), Arm("flash", ARMS["flash"]), Arm("adamw_bf16", BF16)
LORA = Arm("lora", ARMS["ref"], Lora(rank=16, alpha=32, dropout=0))
CASES = [(REF, False), (REF, True), (FLASH, False), (FLASH, True), (ADAMW_BF16, False), (LORA, True)]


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


# Llama-3.1-8B's shape, as configs/recipes/llama3_1/README.md of Oumi lists it: 8,030,261,248 parameters.
LLAMA_8B = shape("llama", 32, 4096, 14336, 32, 8, 128256) | {"dtype": "bfloat16"}
FULL_SIZES = [
    shape("llama", 30, 576, 1536, 9, 3, 49152) | {"tie_word_embeddings": True},
    shape("gpt_neox", 12, 768, 3072, 12, 12, 50304),
    shape("gemma3_text", 24, 1024, 6144, 4, 1, 262144) | {"dtype": "bfloat16", "sliding_window": 512},
    shape("gpt_neox", 24, 2048, 8192, 16, 16, 50304),
    shape("gemma3_text", 32, 2560, 10240, 10, 5, 262144) | {"dtype": "bfloat16", "sliding_window": 512},
    LLAMA_8B,
]
TINY = [
    shape("llama", 3, 64, 192, 4, 2, 512),
    shape("gpt_neox", 3, 64, 256, 4, 4, 512),
    shape("gemma3_text", 3, 64, 256, 4, 2, 512) | {"sliding_window": 32},
]


@dataclass(frozen=True)
class Comparison:
    model: str
    arm: str
    checkpointing: bool
    batch: int
    fits: bool
    estimated: int
    measured: int | None  # None: it ran out of memory

    @property
    def holds(self) -> bool:
        return not self.fits if self.measured is None else abs(self.estimated / self.measured - 1) < TOLERANCE

    def __str__(self) -> str:
        cells = [self.model, self.arm, _yes(self.checkpointing), self.batch, _yes(self.fits)]
        real = ["out of memory", ""]
        if self.measured is not None:
            real = [f"{self.measured / 1e6:,.1f}", f"{self.estimated / self.measured - 1:+.1%}"]
        return f"| {' | '.join(map(str, [*cells, f'{self.estimated / 1e6:,.1f}', *real]))} |"


def _yes(value: bool) -> str:
    return "yes" if value else "no"


def measure(model: PretrainedModel, arm: Arm, checkpointing: bool, batch: int, device: torch.device) -> int:
    """The peak of the second step, as in the memory probe. The model's tensors are replaced."""
    model.prepare(arm.optimizer.weights, arm.lora)
    calls: list[Callable[[], object]] = []

    def step() -> None:
        for call in calls:
            call()

    @torch.no_grad()
    def fill() -> None:
        model.module.to_empty(device=device).tie_weights()
        for tensor in (*model.module.parameters(), *model.module.buffers()):
            tensor.normal_(std=0.02) if tensor.is_floating_point() else tensor.zero_()

    def set_up() -> None:
        fill()
        calls.append(model.gradients(batch, {"use_reentrant": False} if checkpointing else None))
        calls.append(build_optimizer(model.module, arm.optimizer, RECIPE).optimizer.step)
        step()

    return measure_peak(device, set_up, step)


def compare(config: Json, context: int, device: torch.device) -> Iterator[Comparison]:
    """A CPU multiplies bf16 by way of fp32 copies, so there only the arms with fp32 weights are run."""
    kind, on_gpu = config["model_type"], device.type == "cuda"
    estimator = Estimator(PretrainedModel(kind, context, config), on_gpu=on_gpu)
    name = f"{kind} {sum(p.numel() for p in estimator.model.module.parameters()) / 1e6:,.1f}M"
    for arm, checkpointing in (case for case in CASES if on_gpu or case[0].optimizer == REF.optimizer):
        estimate = estimator.estimate(arm, checkpointing)
        gc.collect()
        torch.cuda.empty_cache()
        # A GPU's name counts in GiB, rounded up; `fit` takes that number for GB.
        named = -(-torch.cuda.mem_get_info()[1] // 2**30) if on_gpu else 0
        largest = estimate.max_batch(named * GB) if on_gpu else 4
        batch = max(largest, 1)
        try:
            measured = measure(PretrainedModel(kind, context, config), arm, checkpointing, batch, device)
        except torch.OutOfMemoryError:
            measured = None
        yield Comparison(name, arm.name, checkpointing, batch, largest > 0, estimate.peak(batch), measured)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", type=int, nargs="+", metavar="N", help="only these models, counted from 0")
    only, device = parser.parse_args().only, default_device()
    if device.type == "cuda" and not has_bf16(device):
        parser.error("the estimates are for GPUs with bf16, from Ampere on")
    if device.type == "cuda":
        configs, context, where = FULL_SIZES, 1024, torch.cuda.get_device_name()
    else:
        configs, context, where = TINY, 64, "No GPU: a rehearsal on the CPU, which says nothing of a GPU"
    print(f"{where}. torch {torch.__version__}, context {context}.\n")
    print("| model | arm | checkpointing | batch | said to fit | estimated MB | measured MB | error |")
    print("| --- " * 8 + "|")
    misses = 0
    for config in (config for index, config in enumerate(configs) if only is None or index in only):
        for comparison in compare(config, context, device):
            print(comparison, flush=True)
            misses += not comparison.holds
    print(f"\n{misses} off by {TOLERANCE:.0%} or more, or out of memory where said to fit.")
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
