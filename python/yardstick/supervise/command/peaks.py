"""Peak memory of a process tree, sampled from outside."""

import time
from contextlib import suppress
from itertools import chain

import psutil
import pynvml

from yardstick.supervise.command.gpus import Gpu

SAMPLING_SHARE = 0.02  # of one core, at most: reading a large process's memory map takes milliseconds
WHOLE_GPU = (
    "GPU memory is the rise in use of its whole GPUs, other programs included: "
    "the driver listed none of its processes, as happens in a container."
)


class Peaks:
    """Make it before the command starts."""

    def __init__(self, gpus: list[Gpu]) -> None:
        self.handles, self.due = [gpu.handle for gpu in gpus], 0.0
        self.host_bytes = self.own_gpu_bytes = self.whole_gpu_bytes = 0
        self.used_before = self._used()

    def _used(self) -> int | None:
        with suppress(pynvml.NVMLError):
            return sum(pynvml.nvmlDeviceGetMemoryInfo(handle).used for handle in self.handles)
        return None

    def sample(self, reaper: int) -> None:
        if time.monotonic() < self.due:
            return
        begun, tree = time.thread_time(), []
        with suppress(psutil.Error):
            tree = psutil.Process(reaper).children(recursive=True)
        self.host_bytes = max(self.host_bytes, sum(map(_share_of_memory, tree)))
        if self.used_before is not None:
            self.whole_gpu_bytes = max(self.whole_gpu_bytes, (self._used() or 0) - self.used_before)
        pids = {process.pid for process in tree}
        with suppress(pynvml.NVMLError):
            users = chain(*map(pynvml.nvmlDeviceGetComputeRunningProcesses, self.handles))
            own = sum(user.usedGpuMemory or 0 for user in users if user.pid in pids)
            self.own_gpu_bytes = max(self.own_gpu_bytes, own)
        self.due = time.monotonic() + (time.thread_time() - begun) / SAMPLING_SHARE

    def gpu_bytes(self) -> tuple[int | None, list[str]]:
        """The peak, and notes for the reader."""
        if self.own_gpu_bytes:
            return self.own_gpu_bytes, []
        return (self.whole_gpu_bytes, [WHOLE_GPU]) if self.whole_gpu_bytes else (None, [])


def _share_of_memory(process: psutil.Process) -> int:
    """A page that several processes share, as forked data loaders do, is divided among them."""
    with suppress(psutil.Error):
        return process.memory_full_info().pss if psutil.LINUX else process.memory_info().rss
    return 0
