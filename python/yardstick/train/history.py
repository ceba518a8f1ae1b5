"""What a run has measured so far, and its CSV."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from yardstick.plan import Json

Row = tuple[int, float, float, float]  # step, elapsed_s, loss, lr


@dataclass
class History:
    rows: list[Row] = field(default_factory=list)
    evals: list[Json] = field(default_factory=list)
    state_trace: list[Json] = field(default_factory=list)
    state_error: list[Json] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    storage: Json | None = None
    state_check: Json | None = None
    peak_bytes: int | None = None
    timed_steps: int = 0
    timed_s: float = 0.0


class CsvWriter:
    """Rows reach the file as they come, so that a killed run leaves its curve."""

    def __init__(self, path: Path, rows: list[Row]) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self.file = path.open("w", newline="")
        self.file.write("step,elapsed_s,loss,lr\n")
        self.append(rows)

    def append(self, rows: list[Row]) -> None:
        # Nine digits give an fp32 value back exactly.
        self.file.writelines(f"{step},{at:.2f},{loss:.9g},{lr:.7g}\n" for step, at, loss, lr in rows)
        self.file.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self.file:
            os.fsync(self.file.fileno())
