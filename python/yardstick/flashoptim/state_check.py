"""Finds out how a live optimizer stores its states, from what its first step wrote.

Settings can mislead: flashoptim's fused kernel compands even when told to quantise linearly.
"""

import torch
from torch import Tensor

from yardstick.flashoptim.quantise import FLOAT_DTYPES, Codec
from yardstick.flashoptim.rules import RULES, Hyper, state_names
from yardstick.parallel.ranks import local
from yardstick.plan import Json, Recipe

STATE_KEYS = {"momentum": ("momentum", "exp_avg", "momentum_buffer"), "variance": ("variance", "exp_avg_sq")}


def stored_state(state: Json, name: str) -> Tensor | None:
    """The tensor that holds a state, in torch's, flashoptim's or the portable optimizer's layout."""
    held = next((state[key] for key in STATE_KEYS[name] if key in state), None)
    return None if held is None else local(getattr(held, "kernel_tensor", held))


class StateEncodingCheck:
    """Watches one matrix through the first step. Make it before the backward pass."""

    def __init__(self, optimizer: torch.optim.Optimizer, algorithm: str, recipe: Recipe) -> None:
        self.optimizer, self.algorithm = optimizer, algorithm
        group = optimizer.param_groups[0]
        self.parameter = group["params"][-1]
        self.hyper = Hyper(group | {"lr": 0.0, "betas": recipe.betas}, step=1)
        self.weights = local(self.parameter).detach().to(torch.float32, copy=True)
        self.released: Tensor | None = None  # gradient release frees `.grad` before we could look
        self.hook = self.parameter.register_hook(self._keep)

    def _keep(self, gradient: Tensor) -> None:
        self.released = gradient.clone()

    def judge(self) -> dict[str, str] | None:
        """None if the matrix got no gradient."""
        self.hook.remove()
        gradient = self.released if self.parameter.grad is None else self.parameter.grad
        names = state_names(self.algorithm)
        if gradient is None or not self.weights.numel():
            return None
        zeros = dict.fromkeys(names, torch.zeros_like(self.weights))
        _, expected = RULES[self.algorithm](self.weights, local(gradient).float(), zeros, self.hyper)
        state = self.optimizer.state[self.parameter]
        return {name: identify_storage(name, stored_state(state, name), expected[name]) for name in names}


def identify_storage(name: str, stored: Tensor | None, expected: Tensor) -> str:
    if stored is None:
        return "unknown"
    if stored.is_floating_point():
        return next((label for label in ("fp32", "bf16") if stored.dtype == FLOAT_DTYPES[label]), "unknown")
    codes = stored.flatten().float()
    options = {storage: Codec(name, storage).encode(expected)[0] for storage in ("companded", "linear")}
    matches = [storage for storage, own in options.items() if (own.flatten() != codes).float().mean() < 0.01]
    return matches[0] if len(matches) == 1 else "unknown"
