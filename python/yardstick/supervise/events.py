"""Event lines for whoever started us; `src/launch/events.ts` lists them."""

import os
import threading
from contextlib import suppress
from typing import Any

from yardstick.records import to_json

PROGRESS_EVERY_S = 0.25

_lock = threading.Lock()


def emit(event: str, *, descriptor: int = 1, **fields: Any) -> None:
    line = to_json({"event": event, **fields}).encode() + b"\n"
    with _lock, suppress(OSError):  # the listener may be gone, and runs must still get to checkpoint
        while line:
            line = line[os.write(descriptor, line) :]
