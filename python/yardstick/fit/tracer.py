"""Every allocation and release of code that runs on meta tensors, which have shapes and no data."""

import weakref
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map

MOST_KNOWN = 1 << 23  # values of an integer tensor that are still worked out
IN_PLACE = "in place"
SEQUENCES = list, tuple

# What an operator gave for arguments of these shapes. Working that out is slow, and layers repeat.
_results: dict[object, Any] = {}


class Tracer(TorchDispatchMode):
    """Small integer tensors, such as positions, also get their values, because models branch on them."""

    def __init__(self) -> None:
        super().__init__()
        self.sizes: list[int] = []  # in bytes, in the order of allocation
        self.ends: dict[int, int] = {}
        self.live: dict[int, tuple[int, object]] = {}  # from a storage's id to its block and a weak reference

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # nothing is compiled here, and the guard costs more than most operators

    def block_of(self, tensor: Tensor) -> int:
        return self.live[id(tensor.untyped_storage())][0]

    def held(self) -> int:
        return sum(self.sizes[block] for block, _ in self.live.values())

    def lifetimes(self) -> np.ndarray:
        """For each block, the first later one that it does not coexist with."""
        return np.array([self.ends.get(block, len(self.sizes)) for block in range(len(self.sizes))], int)

    def _release(self, storage: int, _: object) -> None:
        self.ends[self.live.pop(storage)[0]] = len(self.sizes)

    def _count(self, tensor: Tensor, given: set[int]) -> None:
        key = id(storage := tensor.untyped_storage())
        if tensor.is_meta and key not in given and key not in self.live:
            self.live[key] = len(self.sizes), weakref.ref(storage, partial(self._release, key))
            self.sizes.append(storage.nbytes())

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is torch.ops.aten._local_scalar_dense.default and args[0].is_meta:
            if hasattr(args[0], "known"):
                return args[0].known.item()
            if args[0].is_floating_point():
                return 1.0  # a norm or a loss decides no shape, so any number does for it
            raise NotImplementedError("its control flow depends on the data")
        if func.is_view and not hasattr(args[0], "known") and args[0].is_meta:
            return func(*args, **kwargs)
        inputs = list(_tensors((*args, *kwargs.values())))
        if func.is_view or not (any(t.is_meta for t in inputs) or str(kwargs.get("device")) == "meta"):
            result = func(*args, **kwargs)
        else:
            given = {id(tensor.untyped_storage()) for tensor in inputs}
            result = _run(func, args, kwargs, given)
            for tensor in _tensors((result,)):
                self._count(tensor, given)
        _work_out(func, args, kwargs, inputs, result)
        return result


def timeline(sizes: Any, lifetimes: np.ndarray) -> np.ndarray:
    """The bytes held just after each allocation."""
    return np.cumsum(sizes - np.bincount(lifetimes, sizes, len(sizes) + 1)[:-1])


def _tensors(values: Any) -> Iterator[Tensor]:
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, SEQUENCES):
            yield from _tensors(value)


def _describe(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.shape, value.stride(), value.dtype
    if isinstance(value, SEQUENCES):
        return tuple(map(_describe, value))
    return type(value), value


def _blank(shape: Any, stride: Any, dtype: torch.dtype) -> Tensor:
    return torch.empty_strided(shape, stride, dtype=dtype, device="meta")


def _run(func: Any, args: tuple[Any, ...], kwargs: dict[str, Any], given: set[int]) -> Any:
    key = func, _describe(args), _describe(tuple(kwargs.items())) if kwargs else None
    if (seen := _results.get(key)) is IN_PLACE:
        return args[0]
    if seen is not None:
        return _blank(*seen) if isinstance(seen, tuple) else tuple(_blank(*each) for each in seen)
    if func.name().startswith("aten::_fused") and not func._schema.returns:
        return None  # the fused optimizers work in place, and some have no meta kernel
    result = func(*args, **kwargs)

    def is_new(value: Any) -> bool:
        return isinstance(value, Tensor) and value.is_meta and id(value.untyped_storage()) not in given

    if is_new(result):
        _results[key] = _describe(result)
    elif isinstance(result, tuple) and all(map(is_new, result)):
        _results[key] = list(_describe(result))
    elif args and result is args[0] and _describe(result) == key[1][0]:
        _results[key] = IN_PLACE
    return result


def _work_out(func: Any, args: Any, kwargs: Any, inputs: list[Tensor], result: Any) -> None:
    if not (isinstance(result, Tensor) and result.is_meta):
        return
    if result.is_floating_point() and func is not torch.ops.aten.ones.default:  # ones serve as a mask
        return
    if result.numel() > MOST_KNOWN or any(t.is_meta and not hasattr(t, "known") for t in inputs):
        vars(result).pop("known", None)
        return
    args, kwargs = tree_map(lambda value: getattr(value, "known", value), (args, kwargs))
    vars(result)["known"] = func(*args, **(kwargs | ({"device": "cpu"} if "device" in kwargs else {})))
