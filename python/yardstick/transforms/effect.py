"""What a transform claims to have done, and a forward pass of the live model that bears it out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode

from yardstick.errors import InputError

PRODUCTS = ("mm", "addmm", "bmm", "baddbmm", "_scaled_mm", "_scaled_mm_v2", "_grouped_mm")
PRECISIONS = {torch.float32: "fp32", torch.bfloat16: "bf16", torch.float8_e4m3fn: "fp8"}


@dataclass(frozen=True)
class Effect:
    setting: str
    modules: Sequence[nn.Module] = ()  # that it changed, of which the pass must call some
    products: str | None = None  # or the precision that the pass must multiply in
    package: str | None = None  # whose version the record should hold


def packages_of(effects: list[Effect]) -> list[str]:
    return [effect.package for effect in effects if effect.package]


class Products(TorchDispatchMode):
    """Counts matrix products by the precision of their operands."""

    def __init__(self) -> None:
        super().__init__()
        self.counts: Counter[str | None] = Counter()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if any(kind is not Tensor for kind in types):
            return NotImplemented  # a tensor subclass first turns the call into plain ones
        if func.overloadpacket.__name__ in PRODUCTS:
            self.counts[PRECISIONS.get(args[1].dtype)] += 1
        return func(*args, **(kwargs or {}))


@contextmanager
def buffers_kept(model: nn.Module) -> Iterator[None]:
    """For passes that are no part of training, and would move running statistics."""
    before = {name: buffer.clone() for name, buffer in model.named_buffers()}
    try:
        yield
    finally:
        for name, buffer in model.named_buffers():
            if name in before and buffer.shape == before[name].shape:
                buffer.data.copy_(before[name])


@torch.no_grad()
def confirm(model: nn.Module, effects: list[Effect], tokens: Tensor) -> list[str]:
    """A sentence on each effect. Refuses one that a forward pass does not show."""
    called: set[nn.Module] = set()
    with ExitStack() as hooks, buffers_kept(model), Products() as products:
        for module in {module for effect in effects for module in effect.modules}:
            hooks.enter_context(module.register_forward_pre_hook(lambda each, _: called.add(each)))
        model(tokens)
    sentences = []
    for effect in effects:
        if effect.products:
            count, total = products.counts[effect.products], products.counts.total()
            found = f"{count} of the {total} matrix products of a forward pass are in {effect.products}"
        else:
            count, total = len(called.intersection(effect.modules)), len(effect.modules)
            found = f"a forward pass calls {count} of the {total} modules that it changed"
        if not count or (effect.products == "fp32" and count < total):
            raise InputError(f"{effect.setting} has not taken effect: {found}. Correct or remove it.")
        sentences.append(f"{effect.setting}: {found}.")
    return sentences
