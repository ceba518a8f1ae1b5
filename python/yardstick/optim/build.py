"""An arm's optimizer from its spec."""

import inspect
import pkgutil
from dataclasses import dataclass

import torch
from torch import nn

from yardstick.errors import InputError
from yardstick.flashoptim.library import build_library_optimizer, library_covers
from yardstick.flashoptim.portable import PortableOptimizer
from yardstick.info import has_bf16
from yardstick.plan import Json, OptimizerSpec, Recipe
from yardstick.sources import load_factory


@dataclass(frozen=True)
class BuiltOptimizer:
    optimizer: torch.optim.Optimizer
    implementation: str
    modules: tuple[str, ...] = ()  # whose versions the record should hold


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
    lr, betas = recipe.lr, (recipe.betas[0], recipe.betas[1])
    if spec.source is not None:
        label = f"{spec.source.file.name}:{spec.source.factory}"
        return BuiltOptimizer(
            _checked(load_factory(spec.source)(model, **{"lr": lr, **spec.source.args}), label), label
        )
    if spec.kind == "import":
        imported = _import_optimizer(groups, spec, {"lr": lr, "betas": betas})
        return BuiltOptimizer(imported, spec.path, tuple({spec.path.split(".")[0]} - {"torch"}))
    if spec.kind == "reference" and spec.algorithm == "adamw":
        return BuiltOptimizer(torch.optim.AdamW(groups, lr=lr, betas=betas, fused=True), "torch")
    if spec.kind == "reference" and spec.algorithm == "sgd":
        return BuiltOptimizer(torch.optim.SGD(groups, lr=lr, momentum=betas[0], fused=True), "torch")
    wants_library = spec.kind == "flash" and spec.implementation == "auto" and library_covers(spec)
    if wants_library and has_bf16(groups[0]["params"][0].device):
        return BuiltOptimizer(
            build_library_optimizer(model, groups, spec, lr, betas), "flashoptim", ("flashoptim",)
        )
    portable = PortableOptimizer(groups, spec, lr, betas)  # torch has no Lion: its reference has no switch on
    if spec.gradient_release:
        portable.release_gradients()
    return BuiltOptimizer(portable, "portable")


def _import_optimizer(groups: list[Json], spec: OptimizerSpec, offered: Json) -> torch.optim.Optimizer:
    try:
        shape = pkgutil.resolve_name(spec.path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"The optimizer {spec.path} cannot be imported ({error}). "
            "Correct the path, or name its package in the arm's `requires`."
        ) from error
    accepted = inspect.signature(shape).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in accepted.values())
    own = {key: tuple(value) if isinstance(value, list) else value for key, value in spec.args.items()}
    named = {key: value for key, value in offered.items() if key in accepted or (takes_any and key == "lr")}
    try:
        optimizer = _checked(shape(groups, **(named | own)), spec.path)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{spec.path} refused its parameters or `args` ({error}). "
            "Correct `args`, or build it in a factory in your own file."
        ) from error
    if takes_any and "betas" not in named | own:
        for group in (group for group in optimizer.param_groups if len(group.get("betas", ())) == 2):
            group["betas"] = offered["betas"]
    return optimizer


def _checked(optimizer: object, label: str) -> torch.optim.Optimizer:
    if not isinstance(optimizer, torch.optim.Optimizer):
        raise InputError(f"{label} gave {type(optimizer).__name__}. Return a torch.optim.Optimizer.")
    return optimizer


def switch_mode(optimizer: torch.optim.Optimizer, mode: str) -> None:
    """Schedule-free optimizers keep other weights for evaluation than for training."""
    if callable(switch := getattr(optimizer, mode, None)):
        switch()
