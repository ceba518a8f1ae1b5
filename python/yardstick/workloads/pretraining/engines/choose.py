"""The fastest engine that is right for a model and its optimizer."""

import traceback

import torch
from torch import nn

from yardstick.info import has_bf16
from yardstick.plan import Recipe
from yardstick.workloads.pretraining.engines.plain import PlainEngine
from yardstick.workloads.pretraining.models.gpt import Gpt


def choose_engine(model: nn.Module, recipe: Recipe, altered: bool) -> tuple[PlainEngine, list[str]]:
    """The engine, and notes for the reader. `altered` says that the optimizer hooks into the model."""
    device = next(model.parameters()).device
    plain = PlainEngine(model, recipe)
    if not has_bf16(device):
        where = "On a CPU" if device.type == "cpu" else "This card has no bf16, so"
        return plain, [f"{where} weights are stored as each arm says, and multiplied in fp32."]
    if not recipe.compile:
        return plain, []
    if altered:
        return plain, [
            "Ran the plain way: the optimizer hooks into the model, which a CUDA graph would skip."
        ]
    for build in (_kernel_engine, _compiled_engine):
        try:
            if engine := build(model, recipe):
                return engine, []
        except torch.OutOfMemoryError:
            raise
        except Exception as error:
            traceback.print_exc()
            reason = traceback.format_exception_only(error)[0].splitlines()[0]
    return plain, [f"Ran the plain way: the model could not be compiled and captured ({reason})."]


def _kernel_engine(model: nn.Module, recipe: Recipe) -> PlainEngine | None:
    from yardstick.workloads.pretraining.engines.captured import (
        KernelEngine,
    )  # imports Triton, which a CPU install lacks
    from yardstick.workloads.pretraining.kernels.mlp import TILE_ROWS

    return KernelEngine(model, recipe) if type(model) is Gpt and recipe.context % TILE_ROWS == 0 else None


def _compiled_engine(model: nn.Module, recipe: Recipe) -> PlainEngine:
    from yardstick.workloads.pretraining.engines.captured import CompiledEngine

    return CompiledEngine(model, recipe)


def model_fingerprint(model: nn.Module) -> list[object]:
    """Changes when something replaces, freezes, recasts or hooks into a module or a parameter."""
    hooks = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_post_accumulate_grad_hooks")
    parts = [*model.modules(), *model.parameters()]
    return [
        *((id(part), type(part), [len(getattr(part, name, None) or ()) for name in hooks]) for part in parts),
        *((p.requires_grad, p.dtype, p.data_ptr()) for p in model.parameters()),
    ]


def tensor_addresses(model: nn.Module) -> list[int | None]:
    """Where a captured graph reads the weights and writes the gradients."""
    return [
        None if tensor is None else tensor.data_ptr() for p in model.parameters() for tensor in (p, p.grad)
    ]
