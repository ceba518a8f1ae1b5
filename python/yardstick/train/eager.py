"""What an optimizer may need that a CUDA graph cannot give. None declares it, so it is found by trying."""

import re
import traceback
from collections.abc import Callable

import torch
from torch import Tensor, nn

REASONS = {
    "hooks": "the optimizer hooks into the model, which a CUDA graph would skip",
    "rebinds": "the optimizer replaces weights or gradients, which a CUDA graph would not see",
    "closure": "the optimizer needs a closure",
    "create_graph": "the optimizer differentiates the gradients",
    "memory": "the GPU's memory did not hold a CUDA graph beside all else",
}
COMPLAINTS = {"closure": "closure", "create_graph": "create_graph|grad_fn|does not require grad"}


class NeedsEager(Exception):
    """The work must start again, as a key of `REASONS` has been added to its needs."""


def take_step(step: Callable[..., object], needs: set[str], gradients: Callable[[], Tensor]) -> None:
    """`gradients` computes this step's loss and gradients anew."""
    arguments = [torch.enable_grad()(gradients)] if "closure" in needs else []
    try:
        step(*arguments)
    except Exception as error:
        complaint = f"{error!r} {traceback.extract_tb(error.__traceback__)[-1].line}"
        for need, pattern in COMPLAINTS.items():
            if need not in needs and re.search(pattern, complaint, re.IGNORECASE):
                print(f"Starting again, as {REASONS[need]} ({error!r}).", flush=True)
                needs.add(need)
                raise NeedsEager from error
        raise


def count_hooks(part: nn.Module | Tensor) -> int:
    hooks = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_post_accumulate_grad_hooks")
    return sum(len(getattr(part, name, None) or ()) for name in hooks)


def model_fingerprint(model: nn.Module) -> list[object]:
    """Changes when something replaces, freezes, recasts or hooks into a module or a parameter."""
    parts: list[nn.Module | Tensor] = [*model.modules(), *model.parameters()]
    return [
        *((id(part), type(part), count_hooks(part)) for part in parts),
        *((p.requires_grad, p.dtype, p.data_ptr()) for p in model.parameters()),
    ]


def tensor_addresses(model: nn.Module) -> list[int | None]:
    """Where a captured graph reads the weights and writes the gradients."""
    return [None if t is None else t.data_ptr() for p in model.parameters() for t in (p, p.grad)]
