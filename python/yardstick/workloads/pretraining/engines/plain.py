"""Eager autograd: runs anywhere, and is what the fast engines are tested against."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from yardstick.plan import Recipe
from yardstick.workloads.pretraining.engines.precision import autocast, training_precision


def logits_of(output: Any) -> Tensor:
    """A user's model may return them first in a tuple, or as a field."""
    if isinstance(output, Mapping):
        return output["logits"]
    return output[0] if isinstance(output, tuple) else getattr(output, "logits", output)


def next_token_loss(model: Callable[[Tensor], Any], tokens: Tensor) -> Tensor:
    logits = logits_of(model(tokens[:, :-1].contiguous()))
    return F.cross_entropy(logits.flatten(0, 1).float(), tokens[:, 1:].flatten())


class PlainEngine:
    name = "plain"
    numerics = 1  # raise an engine's own when a change moves its numbers: two versions' runs are not pooled
    graph_bytes = 0  # a CUDA graph's activations, which the allocator counts as free after the capture

    def __init__(self, model: nn.Module, recipe: Recipe) -> None:
        self.model, self.recipe = model, recipe

    def gradients(self, tokens: Tensor) -> Tensor:
        """Sets each `.grad` from tokens (accumulate, batch, context + 1), clipped. Returns the mean loss."""
        self.model.zero_grad()
        losses = []
        for batch in tokens:
            with training_precision(self.model):
                loss = next_token_loss(self.model, batch)
            (loss / len(tokens)).backward()
            losses.append(loss.detach())
        self.clip()
        return torch.stack(losses).mean()

    def clip(self) -> None:
        """As `clip_grad_norm_`, but with the norm and the factor in fp32 for every arm."""
        gradients = [p.grad for p in self.model.parameters() if p.grad is not None]
        if self.recipe.clip and gradients:
            norm = torch.stack([torch.linalg.vector_norm(g, dtype=torch.float32) for g in gradients]).norm()
            factor = (self.recipe.clip / (norm + 1e-6)).clamp(max=1.0)
            for gradient in gradients:
                gradient.copy_(gradient.float() * factor)

    @torch.no_grad()
    def held_out_losses(self, batches: tuple[Tensor, ...]) -> list[Tensor]:
        """Every arm's weights are widened to fp32, so that all are scored in the same arithmetic."""
        widened = {name: p.float() for name, p in self.model.named_parameters()}
        self.model.eval()
        with autocast(batches[0].device):
            losses = [
                next_token_loss(lambda x: torch.func.functional_call(self.model, widened, x), b)
                for b in batches
            ]
        self.model.train()
        return losses
