"""An arm's optimizer from its spec."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from yardstick.errors import InputError
from yardstick.flashoptim.library import build_library_optimizer, library_covers
from yardstick.flashoptim.portable import PortableOptimizer
from yardstick.info import has_bf16
from yardstick.optim.imported import KNOWN_ADAMW, import_optimizer
from yardstick.optim.named import NAMED
from yardstick.optim.nested import Combined
from yardstick.parallel.ranks import local
from yardstick.plan import Json, OptimizerSpec, Recipe
from yardstick.sources import load_factory


@dataclass(frozen=True)
class BuiltOptimizer:
    optimizer: torch.optim.Optimizer
    implementation: str
    modules: tuple[str, ...] = ()  # whose versions the record should hold
    constant_schedule: bool = False  # it takes the place of the learning rate's decay
    numerics: int = 1  # as an engine's
    notes: tuple[str, ...] = ()


def parameter_groups(model: nn.Module, weight_decay: float) -> list[Json]:
    """Matrices are decayed; biases and norms are not."""
    trained = [p for p in model.parameters() if p.requires_grad]
    groups = [
        {"params": [p for p in trained if p.dim() >= 2], "weight_decay": weight_decay},
        {"params": [p for p in trained if p.dim() < 2], "weight_decay": 0.0},
    ]
    return [group for group in groups if group["params"]]


def build_optimizer(
    model: nn.Module, spec: OptimizerSpec, recipe: Recipe, groups: list[Json] | None = None
) -> BuiltOptimizer:
    groups = groups or parameter_groups(model, spec.args.get("weight_decay", recipe.weight_decay))
    lr, betas = recipe.lr, recipe.betas
    if source := spec.source:
        made = load_factory(source)(model, **{"lr": lr, **source.args})
        return BuiltOptimizer(_checked(made, source.label), source.label)
    if spec.kind == "named":
        if (named := NAMED.get(spec.name)) is None:
            raise InputError(f"This version has no optimizer named {spec.name!r}. Upgrade yardstick-kit.")
        made = _checked(named.make(model, groups, recipe, spec), spec.name)
        return BuiltOptimizer(made, named.path, named.packages, named.constant_schedule, named.numerics)
    if spec.kind == "import":
        made, note = import_optimizer(groups, spec, recipe)
        made, packages = _checked(made, spec.path), tuple({spec.path.split(".")[0]} - {"torch"})
        numerics = 1 if KNOWN_ADAMW.fullmatch(spec.path) else 2
        return BuiltOptimizer(made, spec.path, packages, numerics=numerics, notes=(note,))
    if spec.kind == "reference" and spec.algorithm == "adamw":
        return BuiltOptimizer(torch.optim.AdamW(groups, lr=lr, betas=betas, fused=True), "torch")
    if spec.kind == "reference" and spec.algorithm == "sgd":
        is_whole = all(local(p) is p for p in groups[0]["params"])  # the fused kernel takes no DTensors
        return BuiltOptimizer(torch.optim.SGD(groups, lr=lr, momentum=betas[0], fused=is_whole), "torch")
    wants_library = spec.kind == "flash" and spec.implementation == "auto" and library_covers(spec)
    if wants_library and has_bf16(groups[0]["params"][0].device):
        library = build_library_optimizer(model, groups, spec, lr, betas)
        return BuiltOptimizer(library, "flashoptim", ("flashoptim",))
    portable = PortableOptimizer(groups, spec, lr, betas)  # torch has no Lion: its reference has no switch on
    if spec.gradient_release:
        portable.release_gradients()
    return BuiltOptimizer(portable, "portable")


def _checked(made: object, label: str) -> torch.optim.Optimizer:
    parts: list[Any] = list(made) if isinstance(made, list | tuple) and made else [made]
    for part in parts:
        if not isinstance(part, torch.optim.Optimizer):
            raise InputError(
                f"{label} gave {type(part).__name__}. Return a torch.optim.Optimizer, or a list of them."
            )
    owned = [{p for group in part.param_groups for p in group["params"]} for part in parts]
    if sum(map(len, owned)) > len(set().union(*owned)):
        raise InputError(f"{label} gave two optimizers that update the same parameter. Give each to one.")
    return parts[0] if len(parts) == 1 else Combined(parts)
