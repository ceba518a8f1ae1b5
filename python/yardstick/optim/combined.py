"""Several optimizers as one, such as Muon for the matrices beside AdamW for the rest."""

from collections import ChainMap
from collections.abc import Mapping
from typing import Any

from torch import Tensor
from torch.optim import Optimizer

from yardstick.plan import Json


def switch_mode(optimizer: Optimizer, mode: str) -> None:
    """Schedule-free optimizers keep other weights for evaluation than for training."""
    if callable(switch := getattr(optimizer, mode, None)):
        switch()


class Combined(Optimizer):
    """Holds no state of its own: its groups and states are views of its members'."""

    def __init__(self, optimizers: list[Optimizer]) -> None:
        self.optimizers, self.defaults = optimizers, {}

    @property
    def param_groups(self) -> list[Json]:  # type: ignore[override]
        return [group for optimizer in self.optimizers for group in optimizer.param_groups]

    @property
    def state(self) -> Mapping[Tensor, Any]:  # type: ignore[override]
        return ChainMap(*(dict(optimizer.state) for optimizer in self.optimizers))

    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for optimizer in self.optimizers:
            optimizer.step()

    def zero_grad(self, set_to_none: bool = True) -> None:
        for optimizer in self.optimizers:
            optimizer.zero_grad(set_to_none)

    def state_dict(self) -> Json:
        return {"optimizers": [optimizer.state_dict() for optimizer in self.optimizers]}

    def load_state_dict(self, state_dict: Json) -> None:
        for optimizer, saved in zip(self.optimizers, state_dict["optimizers"], strict=True):
            optimizer.load_state_dict(saved)

    def train(self) -> None:
        for optimizer in self.optimizers:
            switch_mode(optimizer, "train")

    def eval(self) -> None:
        for optimizer in self.optimizers:
            switch_mode(optimizer, "eval")
