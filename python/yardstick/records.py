"""A task's files. `NAME.json` is written last, whole or not at all, and alone marks a result."""

import json
import math
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any

from yardstick.plan import FORMAT, Json, Plan


def to_json(value: Any) -> str:
    """Strict JSON on one line: a non-finite number becomes null."""
    return json.dumps(json.loads(json.dumps(value), parse_constant=lambda _: None))


@contextmanager
def replacing(path: Path, writer: str = "") -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once all of it is on disk. `writer` keeps several apart."""
    path.parent.mkdir(exist_ok=True)  # not its parents: a study that was moved must not reappear
    partial = path.with_name(f"{path.name}{writer}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _is_whole(csv: str, record: Json) -> bool:
    """The header, then one whole row for each step, ending in the record's loss."""
    header, *lines, rest = csv.split("\n")
    columns, steps, loss = header.split(","), record["steps"], math.nan
    if columns[:4] != ["step", "elapsed_s", "loss", "lr"] or "".join([*lines[steps:], rest]).strip():
        return False
    for step, line in zip(range(steps), lines[:steps], strict=True):
        cells = line.split(",")
        number, _, loss, _ = map(float, cells[:4])
        if number != step or len(cells) != len(columns):
            return False
    return record["final_loss"] is None or math.isclose(loss, record["final_loss"], rel_tol=1e-6)


class TaskFiles:
    def __init__(self, folder: Path, task: Json) -> None:
        self.task = task
        name = task["name"]
        results = folder / ("runs" if task["kind"] in ("run", "command") else "probes")
        self.record = results / f"{name}.json"
        self.csv = results / f"{name}.csv"
        self.log = results / f"{name}.log"
        self.kept = results / f"{name}.out"
        self.attempts = results / f"{name}.attempts"
        self.out = folder / ".work" / "out" / name
        self.overlay = folder / ".work" / "overlay" / name
        self.lock = folder / ".work" / "locks" / f"{name}.lock"
        self.checkpoint = folder / ".work" / "checkpoints" / f"{name}.pt"

    def is_done(self) -> bool:
        """The rule of `src/store/store.ts`."""
        try:
            record = json.loads(self.record.read_bytes())
            if record["status"] != "ok" or record["id"] != self.task["id"]:
                return False
            if self.task["kind"] == "command":
                return all((self.kept / name).stat().st_size == size for name, size in record["kept"].items())
            return self.task["kind"] != "run" or _is_whole(self.csv.read_text(encoding="utf-8-sig"), record)
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return False

    def remove_checkpoint(self) -> None:
        self.checkpoint.unlink(missing_ok=True)
        self.checkpoint.with_suffix(".pt.partial").unlink(missing_ok=True)

    def make_record(self, plan: Plan, status: str, fields: Json) -> bytes:
        head = {"format": FORMAT, "numerics": plan.kind.numerics, "id": self.task["id"], "status": status}
        tail: Json = {"task": self.task, "finished_at": datetime.now(UTC).isoformat(timespec="seconds")}
        tail["launch"] = os.environ.get("YARDSTICK_LAUNCH")
        return to_json(head | fields | tail).encode() + b"\n"

    def write_record(self, plan: Plan, status: str, fields: Json) -> None:
        record = self.make_record(plan, status, fields)
        if status == "failed" and self.record.parent.name == "runs":
            with suppress(OSError):  # on a full disk, the record may still fit
                self.keep_attempt(record)
        with replacing(self.record) as file:
            file.write(record)

    def keep_attempt(self, record: bytes) -> None:
        """Copies the logs of a run that failed or was stopped to where no luckier attempt replaces them."""
        self.attempts.mkdir(exist_ok=True)
        (target := self.attempts / uuid.uuid4().hex[:8]).mkdir()
        (target / "record.json").write_bytes(record)
        if self.log.exists():
            shutil.copyfile(self.log, target / "output.log")
        if self.kept.exists():
            shutil.copytree(self.kept, target / "out")
