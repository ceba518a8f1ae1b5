"""The GPU's own ceilings, and the portable optimizer's step beside its floor."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import torch

from yardstick.optim.arms import ARMS, FLASH
from yardstick.optim.build import build_optimizer
from yardstick.optim.storage import measure_storage
from yardstick.plan import Json, Recipe
from yardstick.probes.memory import time_call
from yardstick.train.weights import store_weights_as_bf16
from yardstick.workloads.pretraining.models.build import build_model

PORTABLE = replace(FLASH, implementation="portable")
OPTIMIZERS = {
    "portable, companded": PORTABLE,
    "portable, linear": ARMS["linear"],
    "portable, linear, fp32 scales": replace(ARMS["linear"], scales="fp32"),
    "portable, 32-bit weights": replace(PORTABLE, weights="split32"),
    "portable, bf16 states": replace(PORTABLE, momentum="bf16", variance="bf16"),
    "portable, fp32 states": replace(PORTABLE, momentum="fp32", variance="fp32"),
    "portable, fp32 weights": replace(PORTABLE, weights="fp32"),
    "portable, Lion": replace(PORTABLE, algorithm="lion"),
    "portable, SGD": replace(PORTABLE, algorithm="sgd"),
    "flashoptim": FLASH,
    "torch, fused": ARMS["ref"],
}


def _seconds_each(call: Callable[[], object], repeats: int) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    call()
    start.record()
    for _ in range(repeats):
        call()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1000 / repeats


def measure_ceilings() -> Json:
    """The product runs for about a second, long enough for the GPU's power limit to act as in training."""
    a, b = torch.randn(2, 8192, 8192, dtype=torch.bfloat16, device="cuda")
    source = torch.randn(1 << 28, device="cuda")
    target = torch.empty_like(source)
    return {
        "bytes_per_s": 2 * source.nbytes / _seconds_each(lambda: target.copy_(source), 20),
        "flops": 2 * 8192**3 / _seconds_each(lambda: a @ b, 600),
    }


def measure_optimizers(size: str, bytes_per_s: float) -> Iterator[Json]:
    """The floor reads the gradients once, and reads and writes the weights and states once."""
    for label, spec in OPTIMIZERS.items():
        model = build_model(size, None, 1024, seed=0).cuda()
        if spec.weights != "fp32":
            store_weights_as_bf16(model)
        for parameter in model.parameters():
            parameter.grad = torch.randn_like(parameter) / 100
        optimizer = build_optimizer(model, spec, Recipe(1, 1, 1024, lr=1e-4, warmup=0)).optimizer
        optimizer.step()
        held = {part: sum(sizes.values()) for part, sizes in measure_storage(model, optimizer, True).items()}
        moved = held["gradients"] + 2 * (held["weights"] + held["optimizer"])
        yield {
            "optimizer": label,
            "call_ms": time_call(optimizer.step, torch.device("cuda")),
            "queued_ms": 1000 * _seconds_each(optimizer.step, 20),
            "floor_ms": 1000 * moved / bytes_per_s,
        }
