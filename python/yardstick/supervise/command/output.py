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

WHOLE_BYTES = 8 << 20  # past this, a log leaves out long lines that can hold no value, such as sampled text
VALUE = re.compile(rb"\d\.\d|[:=]\s*-?\d|\b(nan|inf|(step|iter|epoch)\W*\d)", re.IGNORECASE)
SHORT_BYTES = 200
PIECE = 1 << 16
CONTROL = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f]")


class PrintedLog:
    """Copies a pipe to a file, without the secrets."""

    def __init__(self, pipe: IO[bytes], file: IO[bytes], secrets: Secrets) -> None:
        self.file, self.secrets = file, secrets
        self.size, self.recent = 0, b""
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

    def _add(self, text: bytes) -> None:
        self.recent = (self.recent + text)[-PIECE:]
        if self.size > WHOLE_BYTES:
            lines = text.splitlines(keepends=True)
            kept = [line for line in lines if len(line) <= SHORT_BYTES or _may_hold_value(line)]
            self.is_cut |= len(kept) < len(lines)
            text = b"".join(kept)
        self.size += len(text)
        try:
            self.file.write(text)
            self.file.flush()
        except OSError as error:
            self.error = error

    def last_lines(self, count: int) -> str:
        """As a terminal would show them: a progress bar counts once."""
        text = self.recent.decode(errors="replace")
        lines = (line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
        return "\n".join([CONTROL.sub("", line)[:300] for line in lines if line.strip()][-count:])


def _may_hold_value(line: bytes) -> bool:
    return not line.endswith(b"\n") or len(line) >= PIECE or VALUE.search(line) is not None


def latest_metrics(out: Path) -> Json:
    """The last step and training loss near the end of its `metrics.jsonl`, as far as it has them."""
    numbers: Json = {}
    if os.path.isfile(path := out / "metrics.jsonl"):  # opening a pipe would wait
        with suppress(OSError), path.open("rb") as file:
            file.seek(max(path.stat().st_size - PIECE, 0))
            for line in file.read(PIECE).splitlines()[-20:]:
                with suppress(ValueError, AttributeError, RecursionError):
                    numbers |= {key: it for key, it in json.loads(line).items() if type(it) in (int, float)}
    losses = (numbers[name] for name in ("loss", "train_loss", "train/loss") if name in numbers)
    return {"step": numbers.get("step"), "loss": next(losses, None)}
