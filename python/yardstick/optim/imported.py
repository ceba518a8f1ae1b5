"""Any optimizer class, given those of the recipe's settings that mean the same for it as for AdamW."""

import inspect
import pkgutil
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor

from yardstick.errors import InputError
from yardstick.optim.nested import switch_mode
from yardstick.plan import Json, OptimizerSpec, Recipe

KNOWN_ADAMW = re.compile(r"(torch|bitsandbytes|torchao)\.optim\.\w*AdamW\w*")  # some compile for a trial
TRIAL_STEPS, TRIAL_LR, TRIAL_DECAY = 10, 1e-2, 0.1


def import_optimizer(groups: list[Json], spec: OptimizerSpec, recipe: Recipe) -> tuple[Any, str]:
    """What the class makes, and a sentence on the settings that it got."""
    try:
        shape = pkgutil.resolve_name(spec.path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"The optimizer {spec.path} cannot be imported ({error}). "
            "Correct the path, or name its package in the arm's `requires`."
        ) from error
    accepted = inspect.signature(shape).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in accepted.values())
    own: Json = {key: tuple(value) if isinstance(value, list) else value for key, value in spec.args.items()}
    offered: Json = {"lr": recipe.lr} if takes_any or "lr" in accepted else {}
    usual = accepted["betas"].default if "betas" in accepted else ()
    if not isinstance(usual, tuple) or len(usual) == 2:
        offered["betas"] = recipe.betas

    def make(groups: list[Json]) -> Any:
        if isinstance(shape, type) and issubclass(shape, torch.optim.LBFGS):  # which takes one group
            return shape([p for group in groups for p in group["params"]], **(offered | own))
        return shape(groups, **(offered | own))

    decay, device = own.get("weight_decay", recipe.weight_decay), groups[0]["params"][0].device
    got = f"a weight decay of {decay:g}"
    is_settled = "weight_decay" in own or KNOWN_ADAMW.fullmatch(spec.path) or device.type == "meta"
    if decay and not is_settled and not _decays_as_adamw(make, device):
        groups = [group | {"weight_decay": 0.0} for group in groups]
        got = "no weight decay, as it does not apply one as AdamW does (to give it one, use `args`)"
    try:
        optimizer = make(groups)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{spec.path} refused its parameters or `args` ({error}). "
            "Correct `args`, or build it in a factory in your own file."
        ) from error
    made = getattr(optimizer, "param_groups", [{}])
    if takes_any and "betas" not in offered | own:
        for group in (group for group in made if len(group.get("betas", ())) == 2):
            group["betas"] = recipe.betas
    betas = f"betas of {made[0]['betas']} and " if "betas" in made[0] else ""
    return optimizer, f"{spec.path} got {betas}{got}."


def _decays_as_adamw(make: Callable[[list[Json]], Any], device: torch.device) -> bool:
    """No class declares it, so a small matrix is stepped with and without decay, on the same gradients.

    AdamW's decay shrinks it by the learning rate times the decay, a step. An L2 penalty goes through the
    momentum and the scaling, and on gradients as small as a language model's does many times as much.
    """
    start, *gradients = torch.randn(TRIAL_STEPS + 1, 16, 16, generator=torch.Generator().manual_seed(0))

    def path(decay: float) -> Tensor:
        matrix, steps = torch.nn.Parameter(start.to(device, copy=True)), []
        optimizer = make([{"params": [matrix], "weight_decay": decay, "lr": TRIAL_LR}])
        switch_mode(optimizer, "train")
        for gradient in gradients:
            matrix.grad = gradient.to(device) / 1000
            optimizer.step()
            steps.append(matrix.detach().to("cpu", copy=True))
        return torch.stack(steps)

    with suppress(Exception):  # one that needs a real model to step is not known to
        decayed = path(TRIAL_DECAY)
        shrunk, adamws = path(0.0)[-1] - decayed[-1], decayed.sum(0) * TRIAL_LR * TRIAL_DECAY
        size = float((shrunk * adamws).sum() / adamws.square().sum())  # about 0.5 where weights are averaged
        return 0.3 < size < 1.25 and bool((shrunk - size * adamws).norm() < 0.2 * shrunk.norm())
    return False
