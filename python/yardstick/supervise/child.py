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

from yardstick.plan import Json, Plan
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


class Child:
    def __init__(self, plan: Plan, visible_device: str, spare: bool = False) -> None:
        environment = child_environment(visible_device)
        command = [sys.executable, "-m", "yardstick.worker", str(plan.path), *(["--spare"] if spare else [])]
        self._listen_to(ProcessTree(command, environment, uuid.uuid4().hex, stdin=PIPE, stdout=PIPE))
        self.send(plan.raw | {"tasks": []})  # the file may hold a newer plan by now

    def _listen_to(self, tree: ProcessTree) -> None:
        self.tree = tree
        self.messages: queue.Queue[Json | None] = queue.Queue()  # None: the process has ended
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        assert self.tree.reaper.stdout is not None
        with self.tree.reaper.stdout as lines:
            for line in lines:
                with suppress(ValueError):
                    self.messages.put(json.loads(line))
        self.messages.put(None)

    def send(self, message: Json) -> None:
        assert self.tree.reaper.stdin is not None
        with suppress(BrokenPipeError):  # its death is noticed by the listener
            self.tree.reaper.stdin.write(json.dumps(message).encode() + b"\n")
            self.tree.reaper.stdin.flush()

    def ask_to_stop(self) -> None:
        self.tree.ask_to_stop()

    def first_cause(self, ending: Json) -> Json:
        """Given the first word of how the task ended."""
        return ending

    def end(self) -> int:
        """Kills the worker and all that it started. Returns its exit code."""
        code = self.tree.end()
        assert self.tree.reaper.stdin is not None
        with suppress(BrokenPipeError):
            self.tree.reaper.stdin.close()
        return code
