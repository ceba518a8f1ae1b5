"""The flashoptim library, for the switch settings that its fused kernel really honours."""

from functools import cache
from types import ModuleType
from typing import Any

import torch
from torch import nn

from yardstick.errors import InputError
from yardstick.flashoptim.rules import state_names
from yardstick.plan import Json, OptimizerSpec

MASTER_BITS = {"split24": 24, "split32": 32}
STREAMS = 4


def library_covers(spec: OptimizerSpec) -> bool:
    """The kernel always compands what it quantises, and keeps unquantised states in the weights' dtype."""
    storages = {getattr(spec, name) for name in state_names(spec.algorithm)}
    if storages == {"companded"}:
        return spec.scales == "fp16"
    return storages == {"fp32" if spec.weights == "fp32" else "bf16"}


def build_library_optimizer(
    model: nn.Module, groups: list[Json], spec: OptimizerSpec, lr: float, betas: tuple[float, float]
) -> torch.optim.Optimizer:
    try:
        import flashoptim
    except ImportError as error:
        raise InputError(
            f"flashoptim cannot be imported ({error}). Run `pip install flashoptim` in this Python, "
            'or give the arm "implementation": "portable".'
        ) from error
    _skip_tuning(flashoptim.optimizers)
    shape = {"adamw": flashoptim.FlashAdamW, "lion": flashoptim.FlashLion, "sgd": flashoptim.FlashSGD}
    optimizer = shape[spec.algorithm](
        groups,
        lr=lr,
        **({"momentum": betas[0]} if spec.algorithm == "sgd" else {"betas": betas}),
        master_weight_bits=MASTER_BITS.get(spec.weights),
        quantize=spec.momentum == "companded",
        compress_state_dict=True,
    )
    if spec.gradient_release:
        flashoptim.enable_gradient_release(model, optimizer)
    return optimizer


def _skip_tuning(optimizers: ModuleType) -> None:
    """The kernel that fills new states with zeros is tuned for each tensor size, at 10 to 25 s a process.

    No step uses it, and every tuning gives the same zeros.
    """
    kernel: Any = getattr(optimizers, "_triton_quantize_kernel", None)
    if hasattr(kernel, "configs"):
        kernel.configs = kernel.configs[:1]


@cache
def _streams() -> list[torch.cuda.Stream]:
    return [torch.cuda.Stream() for _ in range(STREAMS)]


@torch.no_grad()
def step_side_by_side(optimizer: Any) -> None:
    """The library's own per-tensor steps, spread over streams: one alone leaves most of the card idle."""
    work = [(parameter, group) for group in optimizer.param_groups for parameter in group["params"]]
    shares: list[list[Any]] = [[] for _ in range(STREAMS)]
    loads = [0] * STREAMS
    for parameter, group in sorted(work, key=lambda item: -item[0].numel()):
        lightest = loads.index(min(loads))
        shares[lightest].append((parameter, group))
        loads[lightest] += parameter.numel()
    main = torch.cuda.current_stream()
    for stream, share in zip(_streams(), shares, strict=True):
        stream.wait_stream(main)
        with torch.cuda.stream(stream):
            for parameter, group in share:
                optimizer.step_param(parameter, group)
    for stream in _streams():
        main.wait_stream(stream)
