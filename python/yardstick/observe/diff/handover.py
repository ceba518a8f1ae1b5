"""Passes a record to the launcher, through files in its folder."""

from __future__ import annotations

import filecmp
import json
import os
import sys
import time
from pathlib import Path
from typing import Any

import torch

from .files import View, is_within, unredirected

RANKS_WAIT_S = 60
COMPILED_SOURCES = (".c", ".cc", ".cpp", ".cu", ".cuh", ".h", ".hpp", ".pyx", ".rs")


class Handover:
    def __init__(self, out: str, view: View) -> None:
        self.out, self.view = Path(out), view
        self.rank, self.ranks = -1, 1

    def deliver(self, step: int, record: dict[str, Any] | None, is_last: bool) -> None:
        """After the last step it never returns, so that neither the script nor its wrapper goes on."""
        if self.rank < 0:
            self.claim()
        (self.out / "step").write_text(str(step))
        if record:
            partial = self.out / f"{self.rank}.partial"
            partial.write_text(json.dumps({**record, "ranks": self.ranks, "escaped": self.escaped()}))
            partial.replace(self.out / f"{self.rank}.record")
        if not is_last:
            return
        give_up_at = time.monotonic() + RANKS_WAIT_S
        while len(list(self.out.glob("*.record"))) < self.ranks and time.monotonic() < give_up_at:
            time.sleep(0.02)
        self.stop(is_heard=self.rank == 0 or record is None)

    def claim(self) -> None:
        is_group = torch.distributed.is_available() and torch.distributed.is_initialized()
        self.rank = torch.distributed.get_rank() if is_group else 0
        self.ranks = torch.distributed.get_world_size() if is_group else 1
        try:
            (self.out / f"{self.rank}.claim").touch(exist_ok=False)
        except FileExistsError:
            (self.out / "several").touch()
            self.stop(is_heard=True)

    def stop(self, is_heard: bool) -> None:
        if is_heard:
            (self.out / "done").touch()
        while True:
            time.sleep(60)

    def escaped(self) -> list[str]:
        """The code that was loaded as the working tree has it, though the revision has another version."""
        if not (self.out / "changed").exists():
            return []
        project, changed = json.loads((self.out / "changed").read_text())
        is_build_stale = any(path.endswith(COMPILED_SOURCES) for path in changed)

        def is_same(file: str, other: str) -> bool:
            return os.path.isfile(other) and filecmp.cmp(file, other, shallow=False)

        def has_other_version(file: str) -> bool:
            if installed := file.partition("-packages/")[2]:  # `pip install .` gives both sides one copy
                sources = [f"{project}/{path}" for path in changed if f"/{path}".endswith(f"/{installed}")]
                return any(is_same(file, root + path) for path in sources for root in ("", self.view.root))
            if is_build_stale and file.endswith(".so") and is_within(self.view.outside(file), project):
                return not is_within(file, sys.prefix) and is_same(file, self.view.outside(file))
            own = self.view.for_reading(file)
            return own != file and not is_same(file, own)

        with unredirected():
            named = [getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())]
            files = [file for file in [*named, *torch.ops.loaded_libraries] if isinstance(file, str)]
            found = [file for file in files if os.path.isabs(file) and os.path.isfile(file)]
            return [self.view.outside(file) for file in found if has_other_version(file)]
