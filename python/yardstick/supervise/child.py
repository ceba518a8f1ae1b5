"""A worker process, as its supervisor sees it."""

import json
import os
import queue
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from yardstick.plan import Json
from yardstick.supervise.redaction import is_secret

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1)


def child_environment() -> dict[str, str]:
    """Finds this package, and keeps compiled kernels and their tuning from one process to the next."""
    cache_home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    cache = Path(os.environ.get("YARDSTICK_CACHE") or cache_home / "yardstick")
    paths = [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]
    return {
        "TRITON_CACHE_DIR": str(cache / "triton"),
        "TRITON_CACHE_AUTOTUNING": "1",
        "MALLOC_MMAP_THRESHOLD_": str(32 << 20),  # else glibc maps and unmaps each step's tensors anew
        "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
        "TORCHINDUCTOR_CACHE_DIR": str(cache / "inductor"),
        **{name: value for name, value in os.environ.items() if not is_secret(name, value)},
        "PYTHONPATH": os.pathsep.join(filter(None, paths)),
        "PYTHONUNBUFFERED": "1",
    }


class Child:
    def __init__(self, plan_path: Path, visible_device: str) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-m", "yardstick.worker", str(plan_path), str(os.getpid())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=child_environment() | {"CUDA_VISIBLE_DEVICES": visible_device},
            start_new_session=True,  # a terminal's Ctrl-C reaches the supervisor alone
        )
        self.messages: queue.Queue[Json | None] = queue.Queue()  # None: the process has ended
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        assert self.process.stdout is not None
        with self.process.stdout as lines:
            for line in lines:
                with suppress(ValueError):
                    self.messages.put(json.loads(line))
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(5)  # so that its own exit code is the one reported
        self.messages.put(None)

    def send(self, message: Json) -> None:
        assert self.process.stdin is not None
        with suppress(BrokenPipeError):  # its death is noticed by the listener
            self.process.stdin.write(json.dumps(message).encode() + b"\n")
            self.process.stdin.flush()

    def end(self) -> int:
        """Kills the worker and all that it started. Returns its exit code."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        assert self.process.stdin is not None
        with suppress(BrokenPipeError):
            self.process.stdin.close()
        return self.process.wait()
