"""Activation checkpointing: each block's activations are computed again in the backward pass."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint


def blocks_of(model: nn.Module) -> list[nn.Module]:
    """The layers of its largest list."""
    lists = [each for each in model.modules() if isinstance(each, nn.ModuleList | nn.Sequential)]
    largest = max(lists, key=lambda each: sum(p.numel() for p in each.parameters()), default=nn.Module())
    return [each for each in largest.children() if type(each).forward is not nn.Module.forward]


@contextmanager
def stacked(*managers: AbstractContextManager[Any]) -> Iterator[None]:
    with ExitStack() as stack:
        for manager in managers:
            stack.enter_context(manager)
        yield


class Recomputed:
    def __init__(self, forward: Callable[..., Any]) -> None:
        self.forward = forward

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_compiling():
            return checkpoint(self.forward, *args, use_reentrant=False, **kwargs)
        # Autograd restores autocast for the second pass, but not modes such as `MultiplyInFp32`.
        contexts = nullcontext(), stacked(*torch.overrides._get_current_function_mode_stack())
        return checkpoint(self.forward, *args, use_reentrant=False, context_fn=lambda: contexts, **kwargs)


def recompute_blocks(model: nn.Module) -> list[nn.Module]:
    """The parameters keep their names."""
    blocks = blocks_of(model)
    for block in blocks:
        block.forward = Recomputed(block.forward)
    return blocks
