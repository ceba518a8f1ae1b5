"""The processes that share a run. Training is written against `Ranks`, which as it stands is one process."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch
from torch import Tensor, nn

T = TypeVar("T")


def local(tensor: Tensor) -> Tensor:
    """This rank's shard of a tensor, in place; all of one that is not sharded."""
    return getattr(tensor, "_local_tensor", tensor)


class Ranks:
    """Every rank must make the same calls in the same order."""

    rank, size = 0, 1
    is_sharded = False

    def place(self, model: nn.Module, device: torch.device) -> nn.Module:
        """Before the optimizer is built."""
        return model.to(device)

    def connect(self, model: nn.Module) -> None:
        """After the optimizer is built, since that may freeze or recast parameters."""

    def share(self, rows: Tensor) -> Tensor:
        return rows[self.rank :: self.size]

    def forward(self, loss: Callable[[], Tensor], is_last: bool = True) -> Tensor:
        """Computes a loss whose gradients, after a step's last backward pass, are the mean over ranks."""
        return loss()

    def after_evaluation(self) -> None: ...

    def sum(self, value: Tensor) -> Tensor:
        return value

    def sum_shards(self, value: Tensor) -> Tensor:
        """From a sum over this rank's shards to the sum over the whole model."""
        return self.sum(value) if self.is_sharded else value

    def gather(self, value: T) -> list[T]:
        return [value]

    def broadcast(self, value: T, source: int = 0) -> T:
        return value

    @contextmanager
    def together(self, kind: type[Exception]) -> Iterator[None]:
        """If any rank raises this kind of exception, all do."""
        raised = None
        try:
            yield
        except kind as error:
            raised = error
        messages = [each for each in self.gather(raised and str(raised)) if each is not None]
        if messages:
            raise raised or kind(messages[0])


ALONE = Ranks()
