"""A model, its engine and its optimizer. A worker keeps one, so that a setup's seeds share a CUDA graph."""

import gc
import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn.attention import sdpa_kernel

from yardstick.errors import InputError
from yardstick.info import describe_environment
from yardstick.optim.build import build_optimizer
from yardstick.optim.fast_step import FastStep
from yardstick.optim.nested import switch_mode, with_nested
from yardstick.parallel.ranks import ALONE, Ranks
from yardstick.plan import Json, Recipe, Run
from yardstick.randomness import compile_options, seed_everything
from yardstick.train import eager
from yardstick.train.engine import ANY_LENGTH, Engine
from yardstick.train.precision import training_precision
from yardstick.train.user_state import UserState
from yardstick.train.weights import digest_weights, nudge_weights, store_weights_as_bf16
from yardstick.train.workload import Workload
from yardstick.transforms.apply import apply_transforms
from yardstick.transforms.effect import confirm, packages_of

CURE = 'Train this arm with "gpus": 1.'  # for what several ranks cannot do


def set_determinism(on: bool) -> None:
    # The variable slows every launch of a matrix product. Hopper's default workspace is this size already.
    if torch.__version__ < "2.11" or torch.cuda.get_device_capability()[0] != 9:
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.use_deterministic_algorithms(on)
    torch._inductor.config.load_config(compile_options(on))  # for libraries that compile, such as torchao
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]


def lr_factor(recipe: Recipe, step: int) -> float:
    """The share of the peak learning rate for the update that follows `step` finished ones."""
    if step < recipe.warmup:
        return (step + 1) / recipe.warmup
    start = max(recipe.warmup, round(recipe.steps * (1 - recipe.decay_share)))
    if recipe.schedule == "constant" or step < start:
        return 1.0
    done = (step - start) / (recipe.steps - start)
    return 1 - done if recipe.schedule == "linear" else (1 + math.cos(math.pi * done)) / 2


def graph_key(run: Run) -> object:
    """Runs with the same key can share a captured graph: the optimizer's settings stay outside it."""
    outside = dict.fromkeys(("steps", "lr", "warmup", "schedule", "decay_share", "weight_decay", "betas"))
    return run.model, run.transform, replace(run.optimizer, args={}), vars(run.recipe) | outside


def release_gpu(keep_compiled: bool = False) -> None:
    """Once a trainer is dropped: nothing of it may add to the next one's peak, or steer its compilation."""
    if torch.cuda.is_initialized():
        if not keep_compiled:
            torch.compiler.reset()
        gc.collect()
        torch._C._cuda_clearCublasWorkspaces()
        torch.cuda.empty_cache()


class Trainer:
    model: nn.Module
    engine: Engine
    step: Callable[..., object] | None

    def __init__(self, device: torch.device, ranks: Ranks = ALONE) -> None:
        self.device, self.ranks = device, ranks
        self.captured_for: object = None
        self.needs: set[str] = set()  # what the optimizer has turned out to need: see `eager.py`
        self.user_state = UserState({})

    @property
    def is_captured(self) -> bool:
        return self.engine.name != "plain"

    @property
    def may_be_captured(self) -> bool:
        """Also while its engine is being built."""
        is_allowed = self.run.recipe.compile and not (self.needs or self.run.parallel)
        return is_allowed and (not hasattr(self, "engine") or self.is_captured)

    def drop_model(self) -> None:
        """Before a run starts again, as two copies may not fit."""
        for name in ("model", "effects", "engine", "built", "optimizer", "step", "base_lrs"):
            vars(self).pop(name, None)
        release_gpu()

    def begin(self, run: Run, workload: Workload) -> None:
        """Take the run's initial weights and a new optimizer, whatever ran before."""
        recipe, self.run, self.workload = run.recipe, run, workload
        if self.device.type == "cuda":
            set_determinism(recipe.deterministic)
        self.user_state.reset()
        initial = workload.build_model(run)
        self.init_digest = digest_weights(initial)
        if run.repeat and recipe.deterministic:
            nudge_weights(initial, run.repeat)
        initial, self.effects = apply_transforms(initial, run)
        if self.captured_for == graph_key(run) and not self.needs:
            self._restart(initial.state_dict())
        else:
            self._set_up(initial, workload)
            self.captured_for = graph_key(run) if self.is_captured and not workload.is_large else None
        self.user_state = UserState.of(self.model, self.optimizer) if run.has_user_code else UserState({})
        self.schedule = replace(recipe, schedule="constant") if self.built.constant_schedule else recipe
        seed_everything(run.init_seed)  # for a user's dropout or stochastic rounding

    def _set_up(self, initial: nn.Module, workload: Workload) -> None:
        run = self.run
        may_capture = self.device.type == "cuda" and not workload.is_large and not run.parallel
        weights = {name: t.clone() for name, t in initial.state_dict().items()} if may_capture else {}
        if run.optimizer.weights != "fp32":
            store_weights_as_bf16(initial)  # first, as the fp32 weights may not fit the GPU
        self.captured_for, self.model = None, self.ranks.place(initial, self.device)
        self.transforms = self._confirm_transforms(16 if workload.is_large else run.recipe.context)
        before = eager.model_fingerprint(self.model)
        self._new_optimizer()
        needs = self.needs | ({"hooks"} if eager.model_fingerprint(self.model) != before else set())
        eager_because = ", and ".join(reason for need, reason in eager.REASONS.items() if need in needs)
        if run.parallel:
            self._refuse_unsynchronised()
            eager_because = f"a run under {run.parallel.upper()} is not captured in a CUDA graph"
        self.engine, self.notes = workload.build_engine(self.model, run, eager_because or None)
        self.engine.create_graph, self.engine.ranks = "create_graph" in needs, self.ranks
        self.ranks.connect(self.model)
        self.addresses = eager.tensor_addresses(self.model)
        if may_capture and "hooks" not in needs:
            self._restart(weights)  # a capture, even a failed one, moves parameters and running statistics

    def _confirm_transforms(self, length: int) -> list[str]:
        if not self.effects:
            return []
        tokens = torch.zeros(1, length, dtype=torch.int64, device=self.device)
        with training_precision(self.model), sdpa_kernel(ANY_LENGTH):
            sentences = confirm(self.model, self.effects, tokens)
        self.ranks.after_evaluation()
        return sentences

    def _refuse_unsynchronised(self) -> None:
        if "create_graph" in self.needs:
            raise InputError(f"The optimizer differentiates the gradients, which ranks cannot share. {CURE}")
        if not self.ranks.is_sharded and any(map(eager.count_hooks, self.model.parameters())):
            raise InputError(f"A hook on a parameter would see its gradient before DDP averages it. {CURE}")

    def check_replicas(self) -> None:
        """An optimizer that learns from one rank's activations would leave each with a model of its own."""
        if self.ranks.size > 1 and not self.ranks.is_sharded:
            sums = torch.stack([p.detach().sum(dtype=torch.float32) for p in self.model.parameters()])
            if len(set(self.ranks.gather(repr(sums.tolist())))) > 1:
                cause = "the optimizer depends on more than the averaged gradients"
                raise InputError(f"The ranks' weights have come apart, so {cause}. {CURE}")

    def _restart(self, weights: dict[str, Tensor]) -> None:
        if self.run.optimizer.built_in:
            self.optimizer.state.clear()  # now, not when the collector comes to it
        self.model.load_state_dict({name: tensor.to(self.device) for name, tensor in weights.items()})
        self._new_optimizer()

    def _new_optimizer(self) -> None:
        self.built = build_optimizer(self.model, self.run.optimizer, self.run.recipe)
        self.optimizer, self.step = self.built.optimizer, None
        groups = (group for each in with_nested(self.optimizer) for group in each.param_groups)
        self.base_lrs = [(group, float(group["lr"])) for group in groups if group.get("lr") is not None]
        switch_mode(self.optimizer, "train")

    def set_lr(self, step: int) -> float:
        """Schedules every group's learning rate. Returns the first's."""
        factor = lr_factor(self.schedule, step)
        for group, lr in self.base_lrs:
            if isinstance(group["lr"], Tensor):
                group["lr"].fill_(lr * factor)
            else:
                group["lr"] = lr * factor
        return (self.base_lrs[0][1] if self.base_lrs else self.run.recipe.lr) * factor

    def update(self, batches: Tensor) -> None:
        """The optimizer's step, on the gradients that the engine has just set from `batches`."""
        if self.run.optimizer.gradient_release:
            return
        # Made at the first step, so that it sees a state that a checkpoint gave.
        self.step = self.step or (FastStep(self.optimizer) if self.is_captured else self.optimizer.step)
        eager.take_step(self.step, self.needs, lambda: self.engine.gradients(batches))

    def check_graph(self) -> None:
        if self.is_captured and eager.tensor_addresses(self.model) != self.addresses:
            self.needs.add("rebinds")
            raise eager.NeedsEager

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        switch_mode(self.optimizer, "eval")
        yield
        switch_mode(self.optimizer, "train")

    def environment(self) -> Json:
        modules = (*self.built.modules, *self.engine.modules, *packages_of(self.effects))
        found = describe_environment(self.device, modules)
        versions = {self.engine.name: self.engine.numerics, self.built.implementation: self.built.numerics}
        own = (versions | self.workload.versions).items()
        found["packages"] |= {f"yardstick {part}": str(version) for part, version in own if version > 1}
        return found
