"""When each step ended, without making the CPU wait for it."""

import time

import torch


class StepClock:
    """On CUDA a mark is an event in the stream, to be read after the next synchronisation."""

    def __init__(self, device: torch.device) -> None:
        self.on_gpu = device.type == "cuda"
        self.events: list[torch.cuda.Event] = []
        self.times: list[float] = []
        self.mark()

    def mark(self) -> None:
        self.times.append(time.monotonic())
        if self.on_gpu:
            self.events.append(torch.cuda.Event(enable_timing=True))
            self.events[-1].record()

    def read(self) -> list[float]:
        """The monotonic time of the start, then of each mark."""
        if not self.on_gpu:
            return self.times
        self.events[-1].synchronize()
        return [self.times[0] + self.events[0].elapsed_time(event) / 1000 for event in self.events]
