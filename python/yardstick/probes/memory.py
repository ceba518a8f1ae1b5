"""The memory probe: a few eager training steps on random data, in a process of their own."""

import gc
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from statistics import median

import torch
from torch import Tensor, nn

from yardstick.info import describe_environment
from yardstick.optim.build import BuiltOptimizer, build_optimizer, parameter_groups, switch_mode
from yardstick.optim.storage import checkpoint_bytes, measure_storage
from yardstick.parallel.ranks import ALONE, Ranks
from yardstick.plan import Json, Probe, Recipe
from yardstick.probes.peak import measure_peak
from yardstick.supervise.locks import DeviceTurn
from yardstick.train.eager import NeedsEager, take_step
from yardstick.train.weights import count_parameters, store_weights_as_bf16
from yardstick.transforms.apply import apply_transforms
from yardstick.transforms.effect import packages_of

FEWEST_TIMINGS, MOST_TIMINGS = 3, 15  # between the two, timing stops after a second


class Subject(ABC):
    """A model and an optimizer, stepped as their users would."""

    model: nn.Module
    built: BuiltOptimizer
    ranks = ALONE

    def __init__(self, probe: Probe, name: str, device: torch.device, needs: set[str]) -> None:
        self.probe, self.name, self.device, self.needs = probe, name, device, needs
        self.recipe = Recipe(steps=1, batch=probe.batch, context=probe.context, lr=1e-4, warmup=0)
        self.recipe = replace(
            self.recipe, precision=probe.precision, activation_checkpointing=probe.activation_checkpointing
        )

    @abstractmethod
    def build(self) -> nn.Module: ...

    @abstractmethod
    def draw(self) -> None:
        """Gets the next step's data ready."""

    @abstractmethod
    def gradients(self) -> Tensor: ...

    def warm_up(self, build: Callable[[], nn.Module]) -> None:  # noqa: B027
        """Work that can be done before this probe's turn on the GPU."""

    def kept_in_fp32(self, model: nn.Module) -> tuple[nn.Module, ...]:
        return ()

    def set_up(self, model: nn.Module) -> None:
        model, self.effects = apply_transforms(model, self.probe, self.recipe)
        head = self.kept_in_fp32(model)
        if self.probe.optimizer.weights != "fp32":
            store_weights_as_bf16(model, keep=head)
        self.model = self.ranks.place(model, self.device)
        groups = parameter_groups(model, self.recipe.weight_decay)
        if head:
            groups = [
                {**group, "params": [p for p in group["params"] if p.dtype == dtype], "quantize": quantize}
                for group in groups
                for dtype, quantize in ((torch.bfloat16, True), (torch.float32, False))
            ]
        used = [group for group in groups if group["params"]]
        self.built = build_optimizer(model, self.probe.optimizer, self.recipe, used if head else None)
        self.ranks.connect(model)
        switch_mode(self.built.optimizer, "train")
        self.train_step()

    def train_step(self) -> None:
        self.draw()
        self.gradients()
        if not self.probe.optimizer.gradient_release:
            self.update()

    def update(self) -> None:
        take_step(self.built.optimizer.step, self.needs, self.gradients)


def time_call(call: Callable[[], object], device: torch.device, ranks: Ranks = ALONE) -> float:
    """Median milliseconds, from an idle GPU until it is idle again; on a CPU, CPU time, which load spares."""
    clock = time.perf_counter if device.type == "cuda" else time.process_time
    wait = torch.cuda.synchronize if device.type == "cuda" else lambda: None
    times: list[float] = []
    while len(times) < FEWEST_TIMINGS or (len(times) < MOST_TIMINGS and ranks.broadcast(sum(times) < 1000)):
        wait()
        begun = clock()
        call()
        wait()
        times.append(1000 * (clock() - begun))
    return median(times)


def measure_subject(make: Callable[[set[str]], Subject], turn: DeviceTurn, ranks: Ranks) -> Json:
    """`make` is given what the optimizer has turned out to need."""
    needs: set[str] = set()
    while True:
        subject = make(needs)
        subject.ranks = ranks
        try:
            return _probe(subject, turn)
        except NeedsEager as found:
            needs.add(found.need)
        del subject
        gc.collect()


def _probe(subject: Subject, turn: DeviceTurn) -> Json:
    probe, device, needs, build = subject.probe, subject.device, subject.needs, cache(subject.build)
    subject.warm_up(build)
    turn.take()
    peaks = subject.ranks.gather(measure_peak(device, lambda: subject.set_up(build()), subject.train_step))
    model, built = subject.model, subject.built
    saved = subject.ranks.gather(checkpoint_bytes(model, built.optimizer))
    steps_apart = not needs and not probe.optimizer.gradient_release  # else a step includes a backward pass
    return {
        "variant": probe.variant,
        "model": subject.name,
        "n_params": count_parameters(model),
        "implementation": built.implementation,
        "storage": measure_storage(model, built.optimizer, probe.optimizer.built_in),
        "peak_bytes": max(peaks),
        **({"peak_bytes_by_gpu": peaks} if probe.parallel else {}),
        "step_ms": time_call(subject.update, device, subject.ranks) if steps_apart else None,
        "checkpoint_bytes": sum(saved) if subject.ranks.is_sharded else saved[0],
        "environment": describe_environment(device, (*built.modules, *packages_of(subject.effects))),
    }
