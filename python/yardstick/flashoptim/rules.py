"""The update rules, in fp32. Each maps weights, gradient and states to new weights and states."""

from torch import Tensor

from yardstick.plan import Json

EPSILON = 1e-8

States = dict[str, Tensor]


class Hyper:
    """A parameter group's settings at a step, which counts from 1."""

    def __init__(self, group: Json, step: int) -> None:
        self.lr, self.weight_decay, self.step = group["lr"], group["weight_decay"], step
        self.beta1, self.beta2 = group["betas"]


def adamw(weights: Tensor, gradient: Tensor, states: States, h: Hyper) -> tuple[Tensor, States]:
    momentum = h.beta1 * states["momentum"] + (1 - h.beta1) * gradient
    variance = h.beta2 * states["variance"] + (1 - h.beta2) * gradient * gradient
    spread = variance.sqrt() / (1 - h.beta2**h.step) ** 0.5 + EPSILON
    update = h.lr / (1 - h.beta1**h.step) * momentum / spread
    return weights * (1 - h.lr * h.weight_decay) - update, {"momentum": momentum, "variance": variance}


def lion(weights: Tensor, gradient: Tensor, states: States, h: Hyper) -> tuple[Tensor, States]:
    direction = (h.beta1 * states["momentum"] + (1 - h.beta1) * gradient).sign()
    momentum = h.beta2 * states["momentum"] + (1 - h.beta2) * gradient
    return weights * (1 - h.lr * h.weight_decay) - h.lr * direction, {"momentum": momentum}


def sgd(weights: Tensor, gradient: Tensor, states: States, h: Hyper) -> tuple[Tensor, States]:
    momentum = h.beta1 * states["momentum"] + gradient + h.weight_decay * weights
    return weights - h.lr * momentum, {"momentum": momentum}


RULES = {"adamw": adamw, "lion": lion, "sgd": sgd}


def state_names(algorithm: str) -> tuple[str, ...]:
    return ("momentum", "variance") if algorithm == "adamw" else ("momentum",)
