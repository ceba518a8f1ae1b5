"""Eager autograd over any loss. It runs anywhere, and is what the fast engines are tested against."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from yardstick.parallel.ranks import ALONE, local
from yardstick.plan import Recipe
from yardstick.train.precision import MultiplyInFp32, autocast, training_precision

Forward = Callable[..., Any]

# All but cuDNN's attention, which torch prefers on an H100, and which plans anew for each length of batch.
ANY_LENGTH = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class Engine(ABC):
    """A workload states its loss as a sum and a count, so that masked batches average rightly."""

    name = "plain"
    numerics = 1  # raise an engine's own when a change moves its numbers: two versions' runs are not pooled
    graph_bytes = 0  # a CUDA graph's activations, which the allocator counts as free after the capture
    modules: tuple[str, ...] = ()  # whose versions the record should hold
    create_graph = False  # gradients can be differentiated again
    ranks = ALONE
    takes_cpu_batches = False  # it looks at them before they go to the GPU
    widens_at_once = True  # in an evaluation; else each weight where it is used, which takes less memory

    def __init__(self, model: nn.Module, recipe: Recipe) -> None:
        self.model, self.recipe, self.device = model, recipe, next(model.parameters()).device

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
        ranks, parts, losses = self.ranks, len(batches), []
        targets = sum(map(self.count, batches))  # of all ranks, since each holds the whole step's rows
        for index, batch in enumerate(map(ranks.share, batches)):
            weight = self.count(batch) * parts * ranks.size / targets
            loss = ranks.forward(partial(self._training_loss, batch), index == parts - 1) * weight
            (loss / parts).backward(create_graph=self.create_graph)
            losses.append(loss.detach())
        self.clip()
        return ranks.sum(torch.stack(losses).mean()) / ranks.size

    def _training_loss(self, batch: Tensor) -> Tensor:
        with training_precision(self.model), attention_for(self.create_graph):
            return self._mean_loss(self.model, batch)

    def held_gradients(self) -> list[Tensor]:
        return [local(p.grad) for p in self.model.parameters() if p.grad is not None]

    def clip_factor(self, norms: Sequence[Tensor]) -> Tensor:
        """From the norms of the gradients that this rank holds."""
        norm = torch.stack(tuple(norms)).norm()
        if self.ranks.is_sharded:
            norm = self.ranks.sum(norm.square()).sqrt()
        return (self.recipe.clip / (norm + 1e-6)).clamp(max=1.0)

    @torch.no_grad()
    def clip(self) -> None:
        """As `clip_grad_norm_`, but with the norm and the factor in fp32 for every arm."""
        if self.recipe.clip and (gradients := self.held_gradients()):
            factor = self.clip_factor([torch.linalg.vector_norm(g, dtype=torch.float32) for g in gradients])
            for gradient in gradients:
                gradient.copy_(gradient.float() * factor)

    @torch.no_grad()
    def validation_losses(self, batches: tuple[Tensor, ...]) -> list[Tensor]:
        """Each batch's mean. Every arm's weights are widened to fp32, so that all get the same arithmetic."""
        forward: Forward = self.model
        if at_once := self.widens_at_once and not self.ranks.is_sharded:
            widened = {name: p.float() for name, p in self.model.named_parameters()}
            forward = partial(torch.func.functional_call, self.model, widened)
        with self.scoring(is_widened=at_once):
            return [self._mean_loss(forward, batch) for batch in batches]

    @contextmanager
    def scoring(self, is_widened: bool = False) -> Iterator[None]:
        self.model.eval()
        with autocast(self.model), nullcontext() if is_widened else MultiplyInFp32():
            yield
        self.model.train()

    def evaluate(self, rows: Tensor) -> float:
        """The mean loss over every target: one non-finite batch makes it non-finite."""
        shares = [self.ranks.share(batch) for batch in rows.split(self.recipe.batch)]
        # A rank with no row of the last batch still takes part in FSDP's pass.
        means = torch.stack(self.validation_losses(tuple(s if len(s) else rows[:1] for s in shares))).tolist()
        self.ranks.after_evaluation()
        own = [(mean, self.count(share)) for mean, share in zip(means, shares, strict=True) if len(share)]
        losses, counts = zip(*chain(*self.ranks.gather(own)), strict=True)
        unit = math.gcd(*counts, self.count(rows[:1]))  # a row's length then rounds nothing
        return sum(loss * (n // unit) for loss, n in zip(losses, counts, strict=True)) / (sum(counts) // unit)


def attention_for(create_graph: bool) -> AbstractContextManager[Any]:
    """The fused attention kernels have no second derivative."""
    return sdpa_kernel(SDPBackend.MATH) if create_graph else nullcontext()
