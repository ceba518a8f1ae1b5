"""Event lines for whoever started us; `src/launch/events.ts` lists them."""

import os
import threading
from contextlib import suppress
from typing import Any

from yardstick.records import to_json

PROGRESS_EVERY_S = 0.25

_lock = threading.Lock()


def write_line(descriptor: int, value: object) -> None:
    line = to_json(value).encode() + b"\n"
    with suppress(OSError):  # the listener may be gone, and runs must still get to checkpoint
        while line:
            line = line[os.write(descriptor, line) :]


def emit(event: str, *, descriptor: int = 1, **fields: Any) -> None:
    with _lock:
        write_line(descriptor, {"event": event, **fields})
