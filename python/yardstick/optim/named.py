"""The optimizers that a plan names. Each is set up so that the recipe means what it means for AdamW."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn
from torch.optim import Optimizer

from yardstick.optim.muon import Muon, hidden_matrices
from yardstick.plan import Json, Recipe

ADAM_EPSILON = 1e-8


def _muon(model: nn.Module, groups: list[Json], recipe: Recipe, **args: Any) -> list[Optimizer]:
    hidden = hidden_matrices(model)
    taken = set(hidden)
    rest = [{**group, "params": [p for p in group["params"] if p not in taken]} for group in groups]
    rest = [group for group in rest if group["params"]]
    return [
        *([Muon(hidden, recipe.lr, recipe.weight_decay, **args)] if hidden else []),
        *([torch.optim.AdamW(rest, recipe.lr, recipe.betas, fused=True)] if rest else []),
    ]


def _adafactor(_: nn.Module, groups: list[Json], recipe: Recipe, **args: Any) -> Optimizer:
    """torch multiplies the learning rate by max(eps[1], the tensor's RMS): by default, about 0.02 for ours.

    It also floors the mean squared gradient at eps[0], whose default of 1.2e-7 is above a language model's.
    """
    return torch.optim.Adafactor(groups, recipe.lr, **{"eps": (1e-15, 1.0), **args})


def _soap(_: nn.Module, groups: list[Json], recipe: Recipe, **args: Any) -> Optimizer:
    """Sides past 10,000, such as the vocabulary, get no preconditioner."""
    from pytorch_optimizer import SOAP

    return SOAP(groups, recipe.lr, **{"betas": recipe.betas, "max_precondition_dim": 10_000, **args})


def _schedule_free(_: nn.Module, groups: list[Json], recipe: Recipe, **args: Any) -> Optimizer:
    """Its first beta is no momentum, so it keeps its own. `foreach` would hold another copy of the model."""
    from schedulefree import AdamWScheduleFree

    return AdamWScheduleFree(groups, recipe.lr, **{"foreach": False, **args})


def _torchao_4bit(_: nn.Module, groups: list[Json], recipe: Recipe, **args: Any) -> Optimizer:
    from torchao.optim import AdamW4bit

    return AdamW4bit(groups, recipe.lr, **{"betas": recipe.betas, **args})


def _kahan(_: nn.Module, groups: list[Json], recipe: Recipe, **args: Any) -> Optimizer:
    """optimi multiplies the bf16 weights by 1 - lr * decay, which rounds back to the same weights.

    So the decay goes through the compensation, as the update does.
    """
    from optimi import AdamW

    undecayed = [{**group, "weight_decay": 0.0, "kahan_decay": group["weight_decay"]} for group in groups]
    defaults = {"betas": recipe.betas, "eps": ADAM_EPSILON, "kahan_sum": True}
    optimizer = AdamW(undecayed, recipe.lr, **(defaults | args))
    optimizer.register_step_post_hook(_decay_through_compensation)
    return optimizer


@torch.no_grad()
def _decay_through_compensation(optimizer: Optimizer, *_: object) -> None:
    for group in optimizer.param_groups:
        stepped = [p for p in group["params"] if p.grad is not None]
        if stepped and group["kahan_decay"]:
            compensations = [optimizer.state[p]["kahan_comp"] for p in stepped]
            torch._foreach_add_(compensations, stepped, alpha=-group["lr"] * group["kahan_decay"])


@dataclass(frozen=True)
class Named:
    build: Callable[..., Optimizer | list[Optimizer]]
    implementation: str
    packages: tuple[str, ...] = ()
    constant_schedule: bool = False
    numerics: int = 1


NAMED = {
    "muon": Named(_muon, "muon", numerics=2),
    "adafactor": Named(_adafactor, "torch.optim.Adafactor"),
    "soap": Named(_soap, "pytorch_optimizer.SOAP", ("pytorch-optimizer",)),
    "schedule_free": Named(_schedule_free, "schedulefree.AdamWScheduleFree", ("schedulefree",), True),
    "torchao_4bit": Named(_torchao_4bit, "torchao.optim.AdamW4bit", ("torchao",)),
    "kahan": Named(_kahan, "optimi.AdamW", ("torch-optimi",)),
}
