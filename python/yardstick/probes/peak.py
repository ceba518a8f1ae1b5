"""Peak tensor memory, on a GPU or a CPU."""

from collections.abc import Callable
from itertools import accumulate

import torch


def measure_peak(device: torch.device, set_up: Callable[[], None], work: Callable[[], None]) -> int:
    """The most bytes held during `work`, counting what `set_up` leaves behind but not its own peak."""
    if device.type == "cuda":
        set_up()
        torch.cuda.reset_peak_memory_stats()
        work()
        return torch.cuda.max_memory_allocated()
    # The CPU allocator keeps no totals, but tells the profiler of every allocation and release.
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        set_up()
        with torch.autograd.profiler.record_function("measured"):
            work()
    assert profile.kineto_results is not None
    events = sorted(profile.kineto_results.events(), key=lambda event: event.start_ns())
    begun = next(event.start_ns() for event in events if event.name() == "measured")
    changes = [event for event in events if event.name() == "[memory]"]
    held = accumulate(change.nbytes() for change in changes)
    return max(total for change, total in zip(changes, held, strict=True) if change.start_ns() >= begun)
