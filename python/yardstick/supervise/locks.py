"""File locks. The system drops them when their process dies, however it dies."""

import fcntl
from collections.abc import Callable
from pathlib import Path
from typing import IO

from yardstick.errors import InputError


def _open(path: Path) -> IO[bytes]:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.open("a+b")  # NFS gives a shared lock only on a file that is open for reading


def try_lock(path: Path) -> IO[bytes] | None:
    """A file to close when done, or None if someone else holds the lock."""
    file = _open(path)
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        file.close()
        if isinstance(error, BlockingIOError):
            return None
        raise InputError(
            f"{path.parent} is on a file system that gives no locks (flock: {error.strerror}), so two jobs "
            "could write one run. Put the study on another file system, or have it mounted with `flock`."
        ) from error
    return file


class DeviceTurn:
    """Probes start up side by side, but each measures alone. A turn lasts as long as this object."""

    def __init__(self, path: Path, on_wait: Callable[[bool], None] = lambda waiting: None) -> None:
        self.file, self.on_wait = _open(path), on_wait

    def share(self) -> None:
        self._lock(fcntl.LOCK_SH)

    def take(self) -> None:
        fcntl.flock(self.file, fcntl.LOCK_UN)
        self._lock(fcntl.LOCK_EX)

    def _lock(self, kind: int) -> None:
        self.on_wait(True)
        fcntl.flock(self.file, kind)
        self.on_wait(False)
