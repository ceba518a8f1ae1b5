"""The machine's NVIDIA GPUs."""

from contextlib import suppress
from typing import Any, NamedTuple

import pynvml

from yardstick.errors import InputError
from yardstick.gpu import has_gpu


class Gpu(NamedTuple):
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
            cause = f"This machine has a GPU, but its driver does not answer ({error})."
            cure = "Check `nvidia-smi`. To run on the CPU, set CUDA_VISIBLE_DEVICES=-1."
            raise InputError(f"{cause} {cure}") from error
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
