"""The fastest engine that is right for a model and its optimizer."""

import torch
from torch import nn

from yardstick.engines.plain import PlainEngine
from yardstick.info import has_bf16
from yardstick.models.gpt import Gpt
from yardstick.plan import Recipe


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
    try:
        from yardstick.engines.captured import CompiledEngine, KernelEngine
        from yardstick.kernels.attention import CONTEXT_MULTIPLE

        if isinstance(model, Gpt) and recipe.context % CONTEXT_MULTIPLE == 0:
            return KernelEngine(model, recipe), []
        return CompiledEngine(model, recipe), []
    except torch.OutOfMemoryError:
        raise
    except Exception as error:
        reason = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"
        return plain, [f"Ran the plain way: the model could not be compiled and captured ({reason})."]


def model_fingerprint(model: nn.Module) -> list[object]:
    """Changes when something replaces, freezes, recasts or hooks into a module or a parameter."""
    hooks = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_post_accumulate_grad_hooks")
    parts = [*model.modules(), *model.parameters()]
    return [
        *((id(part), type(part), [len(getattr(part, name, None) or ()) for name in hooks]) for part in parts),
        *((p.requires_grad, p.dtype, p.data_ptr()) for p in model.parameters()),
    ]
