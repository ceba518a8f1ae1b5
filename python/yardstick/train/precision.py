"""The precision in which a model's plain forward pass runs."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from yardstick.info import has_bf16


class MultiplyInFp32(TorchFunctionMode):
    """Widens each bf16 tensor where it is used, since most CPUs multiply bf16 very slowly."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if getattr(func, "__self__", None) is Tensor.dtype and args[0].dtype == torch.bfloat16:
            return torch.float32  # some layers compare their input's dtype with their weights'
        in_place = name.endswith("_") and not name.endswith("__")
        is_four_bit = getattr(func, "namespace", "") == "bitsandbytes"  # autocast would not narrow it again
        if in_place or is_four_bit or name in ("__get__", "__set__", "__setitem__"):
            return func(*args, **kwargs)
        return func(*map(_widen, args), **{key: _widen(value) for key, value in kwargs.items()})


def _widen(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_widen, value))
    return value.float() if isinstance(value, Tensor) and value.dtype == torch.bfloat16 else value


def is_mixed(model: nn.Module) -> bool:
    """Whether its products are in bf16."""
    return has_bf16(next(model.parameters()).device) and not hasattr(model, "multiplies_in_fp32")


def autocast(model: nn.Module) -> AbstractContextManager[Any]:
    return torch.autocast("cuda", torch.bfloat16) if is_mixed(model) else nullcontext()


def training_precision(model: nn.Module) -> AbstractContextManager[Any]:
    """Our models run in bf16 weights as they are; a user's may hold fp32 buffers, so it keeps autocast."""
    narrow = any(p.dtype == torch.bfloat16 for p in model.parameters())
    if narrow and not is_mixed(model):
        return MultiplyInFp32()
    return nullcontext() if narrow and hasattr(model, "runs_in_bf16") else autocast(model)
