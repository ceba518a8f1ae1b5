"""The tensors of a script: their names, their histories, and their partners in the reference."""

from __future__ import annotations

import gc
import hashlib
import math
import re
import weakref
from typing import Any

import torch
from torch import Tensor, nn

from ..patches import wrap
from .precision import name_of
from .sketch import SUMS, decode, encode, sketch

WRAPPERS = re.compile(r"(?<![^.])(_orig_mod|module|_checkpoint_wrapped_module|_fsdp_wrapped_module)\.")


class Modules:
    """Every live module, in the order of their making."""

    def __init__(self) -> None:
        self.made: weakref.WeakValueDictionary[int, nn.Module] = weakref.WeakValueDictionary()
        for name in ("__init__", "__setstate__"):  # the second makes copies
            wrap(nn.Module, name, self.make)

    def make(self, original: Any, module: nn.Module, *args: Any, **options: Any) -> None:
        original(module, *args, **options)
        if not torch.compiler.is_compiling():
            self.made[id(module)] = module

    def alive(self) -> list[nn.Module]:
        return list(self.made.values())

    def named_tensors(self) -> dict[Tensor, tuple[str, str]]:
        """Each tensor's name and its module's class. The tensors of a second model begin with its class."""
        gc.collect()
        modules = self.alive()
        children = {id(child) for module in modules for child in module.children()}
        roots = [module for module in modules if id(module) not in children]
        roots.sort(key=lambda root: -sum(each.numel() for each in root.parameters() if each.requires_grad))
        named: dict[Tensor, tuple[str, str]] = {}
        prefixes: list[str] = []
        for root in roots:
            kind, before = type(root).__name__, len(named)
            prefix = f"{kind}{prefixes.count(kind) + 1 if kind in prefixes else ''}:" if named else ""
            for path, module in root.named_modules():
                for name, tensor in [*module._parameters.items(), *module._buffers.items()]:
                    if tensor is not None and tensor not in named and has_values(tensor):
                        plain = WRAPPERS.sub("", f"{path}.{name}".lstrip("."))
                        named[tensor] = prefix + plain, type(module).__name__
            prefixes += [kind] * (len(named) > before)
        return named


def has_values(tensor: Tensor) -> bool:
    is_packed = hasattr(tensor, "__tensor_flatten__") and not hasattr(tensor, "full_tensor")  # as by torchao
    return not (tensor.is_meta or nn.parameter.is_lazy(tensor) or tensor.is_quantized or is_packed)


class History:
    """One tensor's sketches, by step. The last number of an update is the norm of the weights after it."""

    def __init__(self, tensor: Tensor, name: str, module: str) -> None:
        self.tensor, self.name, self.module = tensor, name, module
        self.weights = self.latest = sketch(tensor)
        self.gradients: dict[int, Tensor] = {}
        self.updates: dict[int, Tensor] = {}
        self.settings: dict[int, int] = {}
        self.partner: int | None = None

    def note_update(self, step: int, now: Tensor) -> None:
        self.updates[step] = torch.cat([now[:SUMS] - self.latest.to(now.device)[:SUMS], now[SUMS:]])
        self.latest = now

    def describe(self, role: str, steps: int, all_steps: int) -> dict[str, Any]:
        def rows(sketches: dict[int, Tensor], last: int) -> list[Tensor]:
            zero = self.weights.new_zeros(SUMS + 1)
            return [sketches.get(step, zero).to(zero.device) for step in range(1, last + 1)]

        is_trained = role == "trained"
        gradients = rows(self.gradients, all_steps if is_trained else 0)
        updates = rows(self.updates, steps) if is_trained else list(self.updates.values())
        exact = torch.cat([self.weights, *gradients[:steps], *updates]).add(0.0).tolist()
        return {
            "name": self.name,
            "module": self.module,
            "shape": list(self.tensor.shape),
            "precision": name_of(self.tensor.dtype),
            "role": role,
            "partner": self.partner,
            "digest": hashlib.sha256(repr(exact).encode()).hexdigest()[:16],
            "weights": encode([self.weights]),
            "gradients": encode(gradients),
            "updates": encode(updates),
            "settings": [self.settings.get(step) for step in range(1, steps + 1) if is_trained],
        }


def apart(ours: list[float], theirs: list[float]) -> float:
    """The distance between two sketches as a share of the larger norm, up to 1."""
    gap = math.dist(ours[:SUMS], theirs[:SUMS]) / math.sqrt(SUMS)
    return 0 if gap == 0 else min(1, gap / max(ours[SUMS], theirs[SUMS], 1e-300))


def match(ours: list[History], free: dict[int, dict[str, Any]], step: int = 0) -> None:
    """Pairs tensors with the reference's `free` ones: by weights, the gradient at `step` or update, and name.

    A wrong pair can only make the sides differ. Under another name, a partner must have the same weights.
    """
    zero, pairs = [0.0] * (SUMS + 1), []
    rows = {at: decode(one["gradients" if step else "updates"]) or [zero] for at, one in free.items() if ours}
    starts = {at: decode(free[at]["weights"])[0] for at in rows}
    for place, history in enumerate(ours):
        weights, own = history.weights.tolist(), [*(history.gradients or history.updates).values()]
        row, shape = own[0].tolist() if own else zero, list(history.tensor.shape)
        for at in (at for at, other in free.items() if other["shape"] == shape):
            is_renamed, is_unlike = free[at]["name"] != history.name, apart(weights, starts[at]) > 0.02
            if not (is_renamed and is_unlike):
                cost = 2 * is_unlike + min(apart(row, rows[at][step - 1]), 0.5) + 0.2 * is_renamed
                pairs.append((cost, place, at))
    for _, place, at in sorted(pairs):
        if ours[place].partner is None and at in free:
            ours[place].partner = at
            del free[at]
