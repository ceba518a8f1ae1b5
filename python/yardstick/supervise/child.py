"""A worker process, as its supervisor sees it."""

import json
import os
import queue
import signal
import sys
import threading
import uuid
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE
from typing import Any

from yardstick.plan import Json, Plan
from yardstick.supervise.events import write_line
from yardstick.supervise.process import ProcessTree
from yardstick.supervise.redaction import is_secret

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1)


def cache_folder() -> Path:
    cache_home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("YARDSTICK_CACHE") or cache_home / "yardstick")


def child_environment(visible: str | None = None) -> dict[str, str]:
    """Finds this package, and keeps compiled kernels and their tuning from one process to the next."""
    paths = [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]
    # ROCm reads its own variable first.
    devices = ["CUDA_VISIBLE_DEVICES", *({"HIP_VISIBLE_DEVICES"} & os.environ.keys())]
    return {
        "TRITON_CACHE_DIR": str(cache_folder() / "triton"),
        "TRITON_CACHE_AUTOTUNING": "1",
        "MALLOC_MMAP_THRESHOLD_": str(32 << 20),  # else glibc maps and unmaps each step's tensors anew
        "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
        "TORCHINDUCTOR_CACHE_DIR": str(cache_folder() / "inductor"),
        **{name: value for name, value in os.environ.items() if not is_secret(name, value)},
        "PYTHONPATH": os.pathsep.join(filter(None, paths)),
        "PYTHONUNBUFFERED": "1",
        **({} if visible is None else dict.fromkeys(devices, visible)),
    }


class Child(ProcessTree):
    """It answers with event lines."""

    def __init__(self, command: list[str], environment: dict[str, str], **streams: Any) -> None:
        super().__init__(command, environment, uuid.uuid4().hex, **streams)
        self.messages: queue.Queue[Json | None] = queue.Queue()  # None: the process has ended
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        with self.reaper.stdout as lines:
            for line in lines:
                with suppress(ValueError):
                    self.messages.put(json.loads(line))
        self.messages.put(None)

    def send(self, message: Json) -> None:
        write_line(self.reaper.stdin.fileno(), message)


def start_worker(plan: Plan, visible: str, *flags: str) -> Child:
    command = [sys.executable, "-m", "yardstick.worker", str(plan.path), *flags]
    child = Child(command, child_environment(visible), stdin=PIPE)
    child.send(plan.raw | {"tasks": []})  # the file may hold a newer plan by now
    return child
