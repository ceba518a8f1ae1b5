"""The bytes that a live model and optimizer really hold."""

from collections import Counter
from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import is_traceable_wrapper_subclass

from yardstick.parallel.ranks import local
from yardstick.plan import Json


def tensors_in(value: Any, visited: set[int]) -> Iterator[Tensor]:
    """Plain tensors at any depth: a subclass or a helper object counts by the tensors inside it."""
    if id(value) in visited or isinstance(value, type | ModuleType):
        return
    visited.add(id(value))
    inner: Any = ()
    if isinstance(value, Tensor) and local(value) is not value:
        inner = [local(value)]
    elif is_traceable_wrapper_subclass(value):
        inner = [getattr(value, name) for name in value.__tensor_flatten__()[0]]
    elif isinstance(value, Mapping):
        inner = value.values()
    elif isinstance(value, list | tuple | set):
        inner = value
    elif hasattr(value, "__dict__"):
        inner = vars(value).values()
        if isinstance(value, Tensor) and _owns_memory(value):
            yield value
    for item in inner:
        yield from tensors_in(item, visited)


def _owns_memory(tensor: Tensor) -> bool:
    try:
        return tensor.untyped_storage().data_ptr() != 0
    except RuntimeError:  # a wrapper with no storage of its own
        return False


def bytes_by_dtype(value: Any, counted: set[int]) -> dict[str, int]:
    """Each storage once, skipping and adding to `counted`. Scalars, such as step counters, are left out."""
    totals: Counter[str] = Counter()
    for tensor in tensors_in(value, set()):
        storage = tensor.untyped_storage()
        if tensor.dim() > 0 and storage.data_ptr() not in counted:
            counted.add(storage.data_ptr())
            totals[str(tensor.dtype).removeprefix("torch.")] += storage.nbytes()
    return dict(totals)


def measure_storage(model: nn.Module, optimizer: torch.optim.Optimizer, built_in: bool) -> Json:
    """Call it after a step, before the gradients are cleared."""
    counted: set[int] = set()
    bytes_by_dtype(list(model.buffers()), counted)
    return {
        "weights": bytes_by_dtype(list(model.parameters()), counted),
        "gradients": bytes_by_dtype([p.grad for p in model.parameters()], counted),
        # A user's optimizer may keep tensors anywhere, such as master copies in its groups.
        "optimizer": bytes_by_dtype(optimizer.state if built_in else optimizer, counted),
    }
