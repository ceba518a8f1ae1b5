"""What a running command prints and logs."""

import json
import os
import re
import threading
from contextlib import suppress
from pathlib import Path
from typing import IO

from yardstick.plan import Json
from yardstick.supervise.redaction import Secrets

HEAD_BYTES, TAIL_BYTES = 24 << 20, 8 << 20  # what a log keeps of a longer output
PIECE = 1 << 16
CONTROL = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f]")


class PrintedLog:
    """Copies a pipe to a file, without the secrets."""

    def __init__(self, pipe: IO[bytes], file: IO[bytes], secrets: Secrets) -> None:
        self.file, self.secrets = file, secrets
        self.size, self.overflow, self.recent = 0, bytearray(), b""
        self.is_cut = False
        self.error: OSError | None = None
        self.thread = threading.Thread(target=self._copy, args=(pipe,), daemon=True)
        self.thread.start()

    def _copy(self, pipe: IO[bytes]) -> None:
        held = b""  # an unfinished line, which may end in half a secret
        with pipe:
            while piece := os.read(pipe.fileno(), PIECE):
                held = self.secrets.redact(held + piece)
                whole = max(held.rfind(b"\n") + 1, held.rfind(b"\r") + 1, len(held) - PIECE)
                self._add(held[:whole])
                held = held[whole:]
        self._add(held)
        if self.is_cut:
            self.overflow[: self.overflow.find(b"\n") + 1] = b"\n[output left out]\n"
        self._write(self.overflow)

    def _add(self, text: bytes) -> None:
        if self.size < HEAD_BYTES:
            self._write(text)
        else:
            self.overflow += text
            self.is_cut |= len(self.overflow) > TAIL_BYTES
            del self.overflow[:-TAIL_BYTES]
        self.size += len(text)
        self.recent = (self.recent + text)[-PIECE:]

    def _write(self, text: bytes | bytearray) -> None:
        try:
            self.file.write(text)
            self.file.flush()
        except OSError as error:
            self.error = error

    def last_lines(self, count: int) -> str:
        """As a terminal would show them: a progress bar counts once."""
        lines = (
            line.rstrip("\r").rpartition("\r")[2] for line in self.recent.decode(errors="replace").split("\n")
        )
        return "\n".join([CONTROL.sub("", line)[:300] for line in lines if line.strip()][-count:])


def latest_metrics(path: Path) -> Json:
    """The last step and training loss near the end of a `metrics.jsonl`, as far as it has them."""
    found: Json = {"step": None, "loss": None}
    if not os.path.isfile(path):
        return found
    with suppress(OSError), path.open("rb") as file:
        file.seek(max(path.stat().st_size - PIECE, 0))
        for line in file.read(PIECE).splitlines()[-20:]:
            with suppress(ValueError, AttributeError, RecursionError):
                numbers = {
                    name: value for name, value in json.loads(line).items() if type(value) in (int, float)
                }
                found["step"] = numbers.get("step", found["step"])
                losses = (numbers[name] for name in ("loss", "train_loss", "train/loss") if name in numbers)
                found["loss"] = next(losses, found["loss"])
    return found
