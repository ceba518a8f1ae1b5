"""The memory probe: a few eager training steps, in a process of their own."""

import gc
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate
from statistics import median
from typing import TypeVar

import torch
from torch import Tensor, nn

from yardstick.info import describe_environment
from yardstick.optim.build import build_optimizer, parameter_groups
from yardstick.optim.nested import switch_mode
from yardstick.optim.storage import bytes_by_dtype, measure_storage
from yardstick.parallel.ranks import ALONE, Ranks
from yardstick.plan import Json, Probe
from yardstick.supervise.locks import DeviceTurn
from yardstick.train.eager import NeedsEager, take_step
from yardstick.train.weights import count_parameters, store_weights_as_bf16
from yardstick.transforms.apply import apply_transforms
from yardstick.transforms.effect import packages_of

FEWEST_TIMINGS, MOST_TIMINGS = 3, 15  # between the two, timing stops after a second

T = TypeVar("T")
Passes = Callable[[], Tensor]  # forward and backward over one batch: sets each `.grad`, and returns the loss


@dataclass(frozen=True)
class Subject:
    """What a workload has probed."""

    probe: Probe
    name: str
    device: torch.device
    build: Callable[[], nn.Module]
    passes: Callable[[Probe, nn.Module, Ranks, bool], Passes]  # the last is `create_graph`
    small_copy: Callable[[nn.Module], nn.Module] | None = None  # to load and compile the GPU's kernels on


class Stepper:
    """A model and an optimizer after their first step, stepped as their users would."""

    def __init__(self, subject: Subject, model: nn.Module, ranks: Ranks, needs: set[str]) -> None:
        probe = subject.probe
        model, self.effects = apply_transforms(model, probe)
        head = model.get_submodule("fc") if probe.full_precision_head else None
        if probe.optimizer.weights != "fp32":
            store_weights_as_bf16(model, keep=head)
        self.probe, self.needs, self.model = probe, needs, ranks.place(model, subject.device)
        groups = _by_dtype(parameter_groups(model, probe.recipe.weight_decay)) if head else None
        self.built = build_optimizer(model, probe.optimizer, probe.recipe, groups)
        ranks.connect(model)
        switch_mode(self.built.optimizer, "train")
        self.passes = subject.passes(probe, self.model, ranks, "create_graph" in needs)
        self.step()

    def step(self) -> None:
        self.passes()
        if not self.probe.optimizer.gradient_release:
            self.update()

    def update(self) -> None:
        take_step(self.built.optimizer.step, self.needs, self.passes)


def _by_dtype(groups: list[Json]) -> list[Json]:
    """Weights that stay in fp32 keep unquantised states."""
    return [
        {**group, "params": parameters, "quantize": dtype == torch.bfloat16}
        for group in groups
        for dtype in (torch.bfloat16, torch.float32)
        if (parameters := [p for p in group["params"] if p.dtype == dtype])
    ]


def measure_peak(device: torch.device, set_up: Callable[[], T], work: Callable[[T], object]) -> tuple[T, int]:
    """What `set_up` made, and the most bytes held during `work` on it: not the peak of `set_up` itself."""
    if device.type == "cuda":
        made = set_up()
        torch.cuda.reset_peak_memory_stats()
        work(made)
        return made, torch.cuda.max_memory_allocated()
    gc.collect()  # or an earlier measurement's tensors, freed during this one, would be taken off its peak
    # The CPU allocator keeps no totals, but tells the profiler of every allocation and release.
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        made = set_up()
        with torch.autograd.profiler.record_function("measured"):
            work(made)
    assert profile.kineto_results is not None
    events = sorted(profile.kineto_results.events(), key=lambda event: event.start_ns())
    begun = next(event.start_ns() for event in events if event.name() == "measured")
    changes = [event for event in events if event.name() == "[memory]"]
    held = accumulate(change.nbytes() for change in changes)
    return made, max(n for change, n in zip(changes, held, strict=True) if change.start_ns() >= begun)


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


def measure_subject(subject: Subject, turn: DeviceTurn, ranks: Ranks) -> Json:
    needs: set[str] = set()
    while True:
        with suppress(NeedsEager):
            return _probe(subject, turn, ranks, needs)
        gc.collect()


def _probe(subject: Subject, turn: DeviceTurn, ranks: Ranks, needs: set[str]) -> Json:
    probe, device, build = subject.probe, subject.device, cache(subject.build)
    if subject.small_copy and device.type == "cuda" and not probe.parallel:  # while other probes do the same
        # Gradient release's hooks would keep the copy alive, and add it to the peak.
        unhooked = replace(probe.optimizer, gradient_release=False)
        small = replace(probe, batch=1, optimizer=unhooked, transform=None)
        Stepper(replace(subject, probe=small), subject.small_copy(build()), ALONE, needs)
        gc.collect()
        torch.cuda.synchronize()
        torch.cuda.empty_cache()
    turn.take()
    stepper, peak = measure_peak(device, lambda: Stepper(subject, build(), ranks, needs), Stepper.step)
    model, built, peaks = stepper.model, stepper.built, ranks.gather(peak)
    states = [model.state_dict(), built.optimizer.state_dict()]
    saved = ranks.gather(sum(bytes_by_dtype(states, set()).values()))
    steps_apart = not needs and not probe.optimizer.gradient_release  # else a step includes a backward pass
    return {
        "variant": probe.variant,
        "model": subject.name,
        "n_params": count_parameters(model),
        "implementation": built.implementation,
        "storage": measure_storage(model, built.optimizer, probe.optimizer.built_in),
        "peak_bytes": max(peaks),
        **({"peak_bytes_by_gpu": peaks} if probe.parallel else {}),
        "step_ms": time_call(stepper.update, device, ranks) if steps_apart else None,
        "checkpoint_bytes": sum(saved) if ranks.is_sharded else saved[0],
        "environment": describe_environment(device, (*built.modules, *packages_of(stepper.effects))),
    }
