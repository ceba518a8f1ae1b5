"""A user's own transform. What it did is found by looking at the model before and after."""

import sys
import zlib
from typing import Any

import torch
from torch import Tensor, nn

from yardstick.errors import InputError
from yardstick.plan import UserSource
from yardstick.sources import load_factory

_patches_code: set[str] = set()  # the files whose transform did, which a second call would not show


def _summary(value: Any, depth: int = 3) -> object:
    if isinstance(value, Tensor):
        return id(value), value.dtype, value.requires_grad
    if isinstance(value, str | int | float):
        return repr(value)
    if depth and isinstance(value, dict | list | tuple):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return [(key, _summary(each, depth - 1)) for key, each in items]
    return _summary(vars(value), depth) if hasattr(value, "model_type") else id(value)


def snapshot(model: nn.Module) -> dict[nn.Module, object]:
    """All that Python holds of each module: its class, children, hooks, attributes and configuration."""
    return {module: (type(module), _summary(vars(module))) for module in model.modules()}


def _code(kinds: set[type]) -> list[object]:
    """The functions of these classes, of their files and of `torch.nn.functional`."""
    owners = [nn.functional, *kinds, *(sys.modules.get(kind.__module__, kind) for kind in kinds)]
    return [value for owner in owners for value in vars(owner).values() if callable(value)]


def _weights(model: nn.Module) -> list[int]:
    return [zlib.crc32(p.data.flatten().view(torch.uint8).cpu().numpy().data) for p in model.parameters()]


def apply_own(model: nn.Module, source: UserSource) -> tuple[nn.Module, list[nn.Module]]:
    """The model to train, and the modules that are new, or else those that changed."""
    apply, kinds = load_factory(source), set(map(type, model.modules()))
    before, code, weights = snapshot(model), _code(kinds), _weights(model)
    model = apply(model, **source.args)
    if not isinstance(model, nn.Module):
        raise InputError(f"{source.label} gave {type(model).__name__}. Return the model to train.")
    after = snapshot(model.train())
    if _code(kinds) != code:
        _patches_code.add(source.sha256)
    changed = [each for each in after if each not in before] or [m for m in after if after[m] != before[m]]
    if not changed and source.sha256 not in _patches_code and _weights(model) == weights:
        raise InputError(
            f"{source.label} changed no module, weight or function of the model. "
            "Check that the names that it looks for are this model's."
        )
    return model, changed or [model]
