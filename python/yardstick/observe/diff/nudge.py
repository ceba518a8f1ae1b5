"""Moves weights by one rounding error, which shows how far rounding alone can move each gradient."""

from __future__ import annotations

import torch
from torch import Tensor

from .sketch import noise, sketch
from .tensors import has_values


class Nudge:
    """`size` is the share that fp32 weights move by, with a sign. It is 0 in a run that is not nudged."""

    def __init__(self, size: float, keeps_originals: bool) -> None:
        self.size, self.keeps_originals = size, keeps_originals
        self.left_as: dict[Tensor, list[float]] = {}
        self.originals: dict[Tensor, Tensor] = {}

    @torch.no_grad()
    def apply(self, weights: list[Tensor], rounding: float) -> None:
        """Nudges those that are new, or were set anew since their nudge."""
        share = max(abs(self.size), rounding) * (1 if self.size > 0 else -1)
        for place, tensor in enumerate(weights):
            if can_change(tensor) and self.left_as.get(tensor) != sketch(tensor).tolist():
                self.keep([tensor] if self.keeps_originals else [])
                tensor.data.copy_(tensor.float() * (1 + share * noise(tensor, "nudge", place, is_sign=True)))
                self.left_as[tensor] = sketch(tensor).tolist()

    def keep(self, weights: list[Tensor]) -> None:
        for tensor in filter(can_change, weights):
            self.originals[tensor] = shard_of(tensor).to("cpu", copy=True)

    @torch.no_grad()
    def start_again(self) -> None:
        for tensor, original in self.originals.items():
            shard_of(tensor).copy_(original)
        weights, self.originals, self.left_as, self.keeps_originals = list(self.originals), {}, {}, False
        if self.size:
            self.apply(weights, 0)


def can_change(tensor: Tensor) -> bool:
    return has_values(tensor) and tensor.is_floating_point() and tensor.element_size() > 1


def shard_of(tensor: Tensor) -> Tensor:
    return getattr(tensor, "to_local", tensor.detach)()
