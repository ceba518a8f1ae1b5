"""The optimizers that a plan names. Each is set up so that the recipe means what it means for AdamW."""

from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import torch
from torch import nn
from torch.optim import Optimizer

from yardstick.errors import InputError
from yardstick.optim.muon import Muon, hidden_matrices
from yardstick.plan import Json, OptimizerSpec, Recipe


def _muon(model: nn.Module, groups: list[Json], recipe: Recipe, **args: Any) -> list[Optimizer]:
    hidden = hidden_matrices(model)
    taken = set(hidden)
    rest = [{**group, "params": [p for p in group["params"] if p not in taken]} for group in groups]
    rest = [group for group in rest if group["params"]]
    return [
        *([Muon(hidden, recipe.lr, recipe.weight_decay, **args)] if hidden else []),
        *([torch.optim.AdamW(rest, recipe.lr, recipe.betas, fused=True)] if rest else []),
    ]


def _kahan(_: nn.Module, groups: list[Json], recipe: Recipe, **args: Any) -> Optimizer:
    """optimi multiplies the bf16 weights by 1 - lr * decay, which rounds back to the same weights.

    So the decay goes through the compensation, as the update does.
    """
    from optimi import AdamW

    undecayed = [{**group, "weight_decay": 0.0, "kahan_decay": group["weight_decay"]} for group in groups]
    optimizer = AdamW(undecayed, recipe.lr, **args)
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
    path: str  # of its class; with `build`, only its name in a record
    packages: tuple[str, ...] = ()
    defaults: Json = field(default_factory=dict)
    takes_betas: bool = False
    constant_schedule: bool = False
    numerics: int = 1
    build: Callable[..., Optimizer | list[Optimizer]] | None = None

    def make(self, model: nn.Module, groups: list[Json], recipe: Recipe, spec: OptimizerSpec) -> object:
        args = ({"betas": recipe.betas} if self.takes_betas else {}) | self.defaults | spec.args
        module, _, name = self.path.rpartition(".")
        try:
            if self.build:
                return self.build(model, groups, recipe, **args)
            return getattr(import_module(module), name)(groups, recipe.lr, **args)
        except ImportError as error:
            cure = f"Run `pip install {' '.join(self.packages)}` in this Python."
            raise InputError(f"The optimizer {spec.name} cannot be imported ({error}). {cure}") from error


NAMED = {
    "muon": Named("muon", numerics=2, build=_muon),
    # torch multiplies the learning rate by max(eps[1], the tensor's RMS): by default, about 0.02 for ours.
    # It also floors the mean squared gradient at eps[0], whose default of 1.2e-7 is above a language model's.
    "adafactor": Named("torch.optim.Adafactor", defaults={"eps": (1e-15, 1.0)}),
    # Sides past 10,000, such as the vocabulary, get no preconditioner.
    "soap": Named(
        "pytorch_optimizer.SOAP", ("pytorch-optimizer",), {"max_precondition_dim": 10_000}, takes_betas=True
    ),
    # Its first beta is no momentum, so it keeps its own. `foreach` would hold another copy of the model.
    "schedule_free": Named(
        "schedulefree.AdamWScheduleFree", ("schedulefree",), {"foreach": False}, constant_schedule=True
    ),
    "torchao_4bit": Named("torchao.optim.AdamW4bit", ("torchao",), takes_betas=True),
    "kahan": Named("optimi.AdamW", ("torch-optimi",), {"eps": 1e-8, "kahan_sum": True}, True, build=_kahan),
}
