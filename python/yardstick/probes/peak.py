"""Peak tensor memory, on a GPU or a CPU."""

from collections.abc import Callable
from itertools import accumulate
from typing import TypeVar

import torch

T = TypeVar("T")


def measure_peak(device: torch.device, set_up: Callable[[], T], work: Callable[[T], object]) -> tuple[T, int]:
    """What `set_up` made, and the most bytes held during `work` on it: not the peak of `set_up` itself."""
    if device.type == "cuda":
        made = set_up()
        torch.cuda.reset_peak_memory_stats()
        work(made)
        return made, torch.cuda.max_memory_allocated()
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
