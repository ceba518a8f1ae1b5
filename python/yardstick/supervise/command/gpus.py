"""The machine's NVIDIA GPUs, and handing them out."""

import threading
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pynvml

from yardstick.errors import InputError
from yardstick.gpu import has_gpu


@dataclass(frozen=True)
class Gpu:
    label: str  # its entry in CUDA_VISIBLE_DEVICES
    name: str
    handle: Any


def find_gpus(visible: str | None) -> list[Gpu]:
    """Those that CUDA would use: it stops at the first entry of CUDA_VISIBLE_DEVICES that names none."""
    try:
        pynvml.nvmlInit()
        handles = [pynvml.nvmlDeviceGetHandleByIndex(index) for index in range(pynvml.nvmlDeviceGetCount())]
    except pynvml.NVMLError as error:
        if has_gpu():
            cure = "Check `nvidia-smi`. To run on the CPU, set CUDA_VISIBLE_DEVICES=-1."
            raise InputError(
                f"This machine has a GPU, but its driver does not answer ({error}). {cure}"
            ) from error
        return []
    gpus = []
    with suppress(pynvml.NVMLError, LookupError):
        for label in map(str, range(len(handles))) if visible is None else map(str.strip, visible.split(",")):
            if label.startswith("MIG-"):
                handle = pynvml.nvmlDeviceGetHandleByUUID(label)
            elif label.startswith("GPU-"):  # the start of a UUID will do
                handle = [each for each in handles if pynvml.nvmlDeviceGetUUID(each).startswith(label)].pop()
            else:
                handle = {str(index): each for index, each in enumerate(handles)}[label]
            gpus.append(Gpu(label, pynvml.nvmlDeviceGetName(handle), handle))
    return gpus


class GpuPool:
    """A run takes all of its GPUs at once, so none holds some while it waits for the rest."""

    def __init__(self, gpus: list[Gpu]) -> None:
        self.gpus, self.free = gpus, list(gpus)
        self.changed = threading.Condition()

    def take(self, count: int) -> list[Gpu]:
        with self.changed:
            self.changed.wait_for(lambda: len(self.free) >= count)
            taken, self.free = self.free[:count], self.free[count:]
        return taken

    def give_back(self, taken: list[Gpu]) -> None:
        with self.changed:
            self.free = sorted(
                self.free + taken, key=lambda gpu: [g.label for g in self.gpus].index(gpu.label)
            )
            self.changed.notify_all()
