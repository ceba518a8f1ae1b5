"""The next-token loss, in eager mode. A row is its inputs and one more token for the targets."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor
from torch.nn import functional as F

from yardstick.train.engine import Engine, Forward


def logits_of(output: Any) -> Tensor:
    """A user's model may return them first in a tuple, or as a field."""
    if isinstance(output, Mapping):
        return output["logits"]
    return output[0] if isinstance(output, tuple) else getattr(output, "logits", output)


def next_token_loss(forward: Forward, tokens: Tensor, reduction: str = "mean") -> Tensor:
    logits = logits_of(forward(tokens[:, :-1].contiguous()))
    return F.cross_entropy(logits.flatten(0, 1).float(), tokens[:, 1:].flatten(), reduction=reduction)


class PlainEngine(Engine):
    def loss_sum(self, forward: Forward, batch: Tensor) -> Tensor:
        return next_token_loss(forward, batch, "sum")

    def count(self, batch: Tensor) -> int:
        return batch[:, 1:].numel()
