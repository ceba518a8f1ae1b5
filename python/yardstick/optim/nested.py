"""Optimizers within others, such as Muon for the matrices beside AdamW for the rest."""

from torch.optim import Optimizer

from yardstick.plan import Json


def with_nested(optimizer: Optimizer) -> list[Optimizer]:
    """The optimizer and those that it wraps."""
    found = [optimizer]
    for outer in found:
        for value in vars(outer).values():
            members = list(value.values()) if isinstance(value, dict) else value
            members = members if isinstance(members, list | tuple) else [members]
            found += [each for each in members if isinstance(each, Optimizer) and each not in found]
    return found


def switch_mode(optimizer: Optimizer, mode: str) -> None:
    """Schedule-free optimizers keep other weights for evaluation than for training."""
    if isinstance(optimizer, Combined):
        for member in optimizer.optimizers:
            switch_mode(member, mode)
    elif callable(switch := getattr(optimizer, mode, None)):
        switch()


class Combined(Optimizer):
    """Several optimizers as one. It holds no state of its own."""

    def __init__(self, optimizers: list[Optimizer]) -> None:
        self.optimizers, self.defaults = optimizers, {}

    @property
    def param_groups(self) -> list[Json]:  # type: ignore[override]
        return [group for optimizer in self.optimizers for group in optimizer.param_groups]

    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for optimizer in self.optimizers:
            optimizer.step()

    def state_dict(self) -> Json:
        return {"optimizers": [optimizer.state_dict() for optimizer in self.optimizers]}

    def load_state_dict(self, state_dict: Json) -> None:
        """A snapshot restores each member."""
