"""Eager autograd over any loss. It runs anywhere, and is what the fast engines are tested against."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from yardstick.plan import Recipe
from yardstick.workloads.pretraining.engines.precision import autocast, training_precision

Forward = Callable[..., Any]


class Engine(ABC):
    """A workload states its loss as a sum and a count, so that masked batches average rightly."""

    name = "plain"
    numerics = 1  # raise an engine's own when a change moves its numbers: two versions' runs are not pooled
    graph_bytes = 0  # a CUDA graph's activations, which the allocator counts as free after the capture
    modules: tuple[str, ...] = ()  # whose versions the record should hold
    create_graph = False  # gradients can be differentiated again

    def __init__(self, model: nn.Module, recipe: Recipe) -> None:
        self.model, self.recipe = model, recipe

    @abstractmethod
    def loss_sum(self, forward: Forward, batch: Tensor) -> Tensor: ...

    @abstractmethod
    def count(self, batch: Tensor) -> int:
        """How many targets `loss_sum` adds up: one or more."""

    def unfilled(self, batches: Tensor) -> int:
        """By how many tokens the rows of (accumulate, batch, ...) fall short of the context."""
        return 0

    def _mean_loss(self, forward: Forward, batch: Tensor) -> Tensor:
        total = self.loss_sum(forward, batch)
        return total / total.new_full((), self.count(batch))  # CUDA rounds a division by a scalar otherwise

    def gradients(self, batches: Tensor) -> Tensor:
        """Sets each `.grad` from (accumulate, batch, ...), clipped. Returns the mean loss of all targets."""
        self.model.zero_grad()
        counts, losses = [self.count(batch) for batch in batches], []
        for batch, count in zip(batches, counts, strict=True):
            with training_precision(self.model), attention_for(self.create_graph):
                loss = self._mean_loss(self.model, batch) * (count * len(counts) / sum(counts))
            (loss / len(counts)).backward(create_graph=self.create_graph)
            losses.append(loss.detach())
        self.clip()
        return torch.stack(losses).mean()

    @torch.no_grad()
    def clip(self) -> None:
        """As `clip_grad_norm_`, but with the norm and the factor in fp32 for every arm."""
        gradients = [p.grad for p in self.model.parameters() if p.grad is not None]
        if self.recipe.clip and gradients:
            norm = torch.stack([torch.linalg.vector_norm(g, dtype=torch.float32) for g in gradients]).norm()
            factor = (self.recipe.clip / (norm + 1e-6)).clamp(max=1.0)
            for gradient in gradients:
                gradient.copy_(gradient.float() * factor)

    @torch.no_grad()
    def validation_losses(self, batches: tuple[Tensor, ...]) -> list[Tensor]:
        """Each batch's mean. Every arm's weights are widened to fp32, so that all get the same arithmetic."""
        widened = {name: p.float() for name, p in self.model.named_parameters()}
        forward = partial(torch.func.functional_call, self.model, widened)
        self.model.eval()
        with autocast(batches[0].device):
            losses = [self._mean_loss(forward, batch) for batch in batches]
        self.model.train()
        return losses

    def evaluate(self, rows: Tensor) -> float:
        """The mean loss over every target: one non-finite batch makes it non-finite."""
        batches = rows.split(self.recipe.batch)
        counts = [self.count(batch) for batch in batches]
        unit = math.gcd(*counts, self.count(rows[:1]))  # a row's length then rounds nothing
        losses = torch.stack(self.validation_losses(batches)).tolist()
        return sum(loss * (n // unit) for loss, n in zip(losses, counts, strict=True)) / (sum(counts) // unit)


def attention_for(create_graph: bool) -> AbstractContextManager[Any]:
    """The fused attention kernels have no second derivative."""
    return sdpa_kernel(SDPBackend.MATH) if create_graph else nullcontext()
