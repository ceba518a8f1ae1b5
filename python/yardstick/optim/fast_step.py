"""An optimizer's step as the GPU engines take it."""

from collections.abc import Callable
from functools import partial

from torch.optim import Optimizer

from yardstick.flashoptim.library import step_side_by_side


def fast_step(optimizer: Optimizer) -> Callable[[], object]:
    """Gives the bits of `optimizer.step`. Make it anew after loading a state."""
    if type(optimizer).__module__.startswith("flashoptim."):
        return partial(step_side_by_side, optimizer)
    return optimizer.step
