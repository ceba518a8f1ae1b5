"""Records each step's gradients and updates, with the feedback between steps cut.

Before an optimizer steps, its gradients are sketched and replaced by fixed noise of the reference's size. So
both sides' optimizers get the same input, and their weights stay together whatever the gradients were.
"""

from __future__ import annotations

import atexit
import json
import math
import numbers
import sys
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

from ..patches import eager, wrap
from . import dropout
from .nudge import Nudge
from .precision import ROUNDING, Precision, name_of
from .sketch import SUMS, decode, noise, sketch, whole
from .tensors import History, Modules, match

FP32_STEPS = 4
MOST_PASSES = 4096
GRADIENT_NUDGE = 2.0**-17  # enough to stir an optimizer that rounds inside, such as Muon
SWITCHES = ("amsgrad", "nesterov", "maximize")  # others, such as `fused`, choose only a kernel


def tensors_of(optimizer: Optimizer) -> list[Tensor]:
    return [tensor for group in optimizer.param_groups for tensor in group["params"]]


def settings_of(optimizer: Optimizer, group: dict[str, Any]) -> dict[str, Any]:
    settings: dict[str, Any] = {"optimizer": type(optimizer).__name__}
    for key in getattr(optimizer, "defaults", ()):
        value = group.get(key)
        values = value if isinstance(value, (tuple, list)) else [value]
        is_numeric = all(isinstance(one, numbers.Real) or getattr(one, "shape", None) == () for one in values)
        if is_numeric and (key in SWITCHES or not isinstance(value, bool)):
            settings[key] = [finite(one) for one in values]
    return settings


def finite(value: Any) -> float | None:
    return float(value) if math.isfinite(value) else None


class Recorder:
    """`order` has the `steps`, and may have the `reference`'s record file and the size of a `nudge`."""

    def __init__(self, order: dict[str, Any], deliver: Callable[[int, Any, bool], None]) -> None:
        self.steps, self.deliver = order["steps"], deliver
        self.reference: Any = json.loads(Path(order["reference"]).read_text()) if "reference" in order else {}
        theirs = self.reference.get("tensors", [])
        self.free = {at: one for at, one in enumerate(theirs) if one["role"] == "trained"}
        self.free_rest = {at: one for at, one in enumerate(theirs) if at not in self.free}
        self.sizes = {at: [row[SUMS] for row in decode(one["gradients"])] for at, one in self.free.items()}
        self.modules, self.precision = Modules(), Precision()
        self.nudge = Nudge(order.get("nudge", 0), keeps_originals=bool(self.reference.get("fp32Steps")))
        self.optimizers: weakref.WeakSet[Optimizer] = weakref.WeakSet()
        self.histories: dict[Tensor, History] = {}
        self.trained: list[History] = []
        self.stepped: set[Tensor] = set()
        self.step, self.last_step, self.depth, self.calls, self.passes = 1, self.steps, 0, 0, 0
        self.dropout: set[float] = set()
        self.settings: dict[str, int] = {}
        self.rest: list[dict[str, Any]] = []
        # `src/diff/recording.ts` describes its fields.
        self.record: Any = {"steps": self.steps, "clips": [], "overflows": [], "hasSearched": False}

    def install(self) -> None:
        dropout.switch_off(self.dropout)
        register_optimizer_step_pre_hook(eager(self.before_step))
        register_optimizer_step_post_hook(eager(self.after_step))
        wrap(Optimizer, "add_param_group", eager(self.give_weights))
        wrap(nn.Module, "load_state_dict", self.give_weights)
        wrap(torch.autograd, "backward", self.backward)
        wrap(torch.amp.GradScaler, "step", eager(self.step_scaled))
        for owner in (nn.utils, nn.utils.clip_grad):
            wrap(owner, "clip_grad_norm_", eager(self.clip))
        atexit.register(self.at_exit)

    def give_weights(self, give: Any, taker: Optimizer | nn.Module, *args: Any, **options: Any) -> Any:
        result = give(taker, *args, **options)
        if isinstance(taker, Optimizer):
            self.optimizers.add(taker)
        if self.optimizers:
            self.nudge_weights()
        return result

    def weights(self) -> list[Tensor]:
        own = [each for module in self.modules.alive() for each in module.parameters(recurse=False)]
        return list(dict.fromkeys([*own, *self.optimized()]))

    def optimized(self) -> list[Tensor]:
        return [tensor for optimizer in self.optimizers for tensor in tensors_of(optimizer)]

    def nudge_weights(self) -> None:
        if self.nudge.size and not self.histories:
            self.nudge.apply(self.weights(), ROUNDING[self.reference["precision"]])

    def backward(self, backward: Any, tensors: Any, *args: Any, **options: Any) -> Any:
        self.passes += 1
        if self.passes > MOST_PASSES:  # a script that updates its weights by hand would train to its end
            raise RuntimeError(f"yardstick diff saw no torch.optim.Optimizer step in {MOST_PASSES} passes.")
        if self.precision.is_watching:
            self.precision.walk([tensors] if isinstance(tensors, Tensor) else tensors)
        return backward(tensors, *args, **options)

    def clip(self, clip: Any, parameters: Any, max_norm: float, *args: Any, **options: Any) -> Tensor:
        norm = clip(parameters, max_norm, *args, **options)
        self.record["clips"].append([self.step, finite(max_norm), finite(whole(norm))])
        return norm

    def step_scaled(self, step: Any, *args: Any, **options: Any) -> Any:
        """A scaler skips a step that overflowed, and so puts this side on other batches."""
        before = self.calls
        result = step(*args, **options)
        if self.calls == before:
            self.record["overflows"].append(self.step)
        return result

    def before_step(self, optimizer: Optimizer, args: Any, options: Any) -> Any:
        self.depth += 1
        if self.depth > 1 or getattr(optimizer, "found_inf", False):  # inside another's step, or skipped
            return None
        closure = args[1] if len(args) > 1 else options.get("closure")
        if not callable(closure):
            return self.take_gradients(optimizer)
        calls = self.calls

        def compute_and_take() -> Any:
            loss = closure()
            if self.calls == calls:
                eager(self.take_gradients)(optimizer)
            else:
                self.record["hasSearched"] = True
            return loss

        if len(args) > 1:
            return (args[0], compute_and_take, *args[2:]), options
        return args, {**options, "closure": compute_and_take}

    @torch.no_grad()
    def take_gradients(self, optimizer: Optimizer) -> None:
        self.calls, self.passes = self.calls + 1, 0
        if self.stepped.intersection(tensors_of(optimizer)):
            self.end_step(can_go_on=False)
        if not self.histories:
            self.begin()
        scale = getattr(optimizer, "grad_scale", None)  # a fused optimizer unscales for itself
        scale = 1.0 if scale is None else float(scale)
        active: list[History] = []
        for group in optimizer.param_groups:
            settings = self.settings.setdefault(json.dumps(settings_of(optimizer, group)), len(self.settings))
            for tensor in (each for each in group["params"] if each.grad is not None):
                if tensor not in self.histories:
                    self.histories[tensor] = History(tensor, f"tensor {len(self.trained) + len(active)}", "")
                active.append(history := self.histories[tensor])
                history.gradients[self.step] = sketch(tensor.grad) / scale
                history.settings[self.step] = settings
        fresh = [history for history in active if len(history.gradients) == 1]
        if self.step <= self.steps:
            match(fresh, self.free, self.step)
            for history in fresh:
                history.partner = history.partner if self.reference else len(self.trained)
                self.trained.append(history)
        for history in active:
            self.replace_gradient(history, scale)

    def begin(self) -> None:
        self.nudge_weights()  # for weights that were set after their optimizer was made
        for tensor, (name, module) in self.modules.named_tensors().items():
            self.histories[tensor] = History(tensor, name, module)
        # Autocast and TF32 hide small changes, so more steps follow without them, from the first weights.
        is_fp32 = all(name_of(each.dtype) == "fp32" for each in self.weights())
        if self.reference["fp32Steps"] if self.reference else is_fp32 and self.find_precision() != "fp32":
            self.last_step += FP32_STEPS
            self.nudge.keep([each for each in self.weights() if each not in self.nudge.originals])

    def replace_gradient(self, history: History, scale: float) -> None:
        tensor, at = history.tensor, history.partner
        assert tensor.grad is not None
        theirs, own = self.sizes.get(at, []) if at is not None else [], history.gradients[self.step][SUMS]
        norm = theirs[self.step - 1] if self.step <= len(theirs) else float(own.float())
        like = tensor if tensor.grad.is_sparse else tensor.grad
        values = noise(like, at, self.step) * (scale * (finite(norm) or 0) / math.sqrt(tensor.numel() or 1))
        if self.nudge.size:
            values += values * noise(like, at, -self.step, is_sign=True) * GRADIENT_NUDGE
        if tensor.grad.is_sparse:
            tensor.grad = values.to(tensor.dtype).sparse_mask(tensor.grad.coalesce())
        else:
            tensor.grad.copy_(values)

    @torch.no_grad()
    def after_step(self, optimizer: Optimizer, *_: object) -> None:
        self.depth -= 1
        if self.depth or getattr(optimizer, "found_inf", False):
            return
        self.stepped.update(tensors_of(optimizer))
        for history in filter(None, map(self.histories.get, tensors_of(optimizer))):
            if history.gradients and self.step <= self.steps:
                history.note_update(self.step, sketch(history.tensor))
        if self.stepped.issuperset(self.optimized()):
            self.end_step(can_go_on=True)

    def end_step(self, can_go_on: bool) -> None:
        """With optimizers that take turns, a step's end shows only when the next has begun."""
        if self.step == 1:
            self.record["precision"], self.precision.is_watching = self.find_precision(), False
        if self.step == self.steps:
            self.keep_the_rest()
            self.last_step = self.last_step if can_go_on else self.steps
        is_last = self.step == self.last_step
        self.deliver(self.step, self.describe() if is_last or self.step == self.steps else None, is_last)
        if self.step == self.steps:
            self.precision.raise_to_fp32()
            self.nudge.start_again()
        self.step += 1
        self.stepped.clear()

    def find_precision(self) -> str:
        return self.precision.lowest(self.modules.alive(), any(each.is_cuda for each in self.histories))

    def keep_the_rest(self) -> None:
        """Running statistics and averaged weights change outside any optimizer, and may be replaced."""
        untrained = {history.name: history for history in self.histories.values() if not history.gradients}
        roles, optimized = {}, set(self.optimized())
        for tensor, (name, _) in self.modules.named_tensors().items():
            history = untrained.get(name)
            if history and history.tensor.shape == tensor.shape:
                now = sketch(tensor)
                if tensor.is_floating_point() and not now.allclose(history.weights, 0, 0, equal_nan=True):
                    if not isinstance(tensor, nn.Parameter):  # a forward pass came before its first sketch
                        history.weights = history.latest = torch.zeros_like(now)
                    history.note_update(self.steps, now)
                if history.updates or isinstance(tensor, nn.Parameter):
                    is_left_out = tensor.requires_grad and tensor not in optimized
                    roles[history] = "left out" if is_left_out else "fixed"
        match(list(roles), self.free_rest)
        self.rest = [history.describe(role, self.steps, self.steps) for history, role in roles.items()]
        self.record["dropout"] = sorted(self.dropout)

    def describe(self) -> dict[str, Any]:
        steps = self.step if self.step > self.steps and self.find_precision() == "fp32" else self.steps
        return {
            **self.record,
            "fp32Steps": steps - self.steps,
            "tensors": [each.describe("trained", self.steps, steps) for each in self.trained] + self.rest,
            "settings": [json.loads(text) for text in self.settings],
            "functions": sorted(self.precision.functions),
        }

    def at_exit(self) -> None:
        if self.step > self.steps:  # its record has been delivered
            self.deliver(self.steps, None, True)
        elif self.stepped and not hasattr(sys, "last_value"):  # which an uncaught exception sets
            self.end_step(can_go_on=False)
