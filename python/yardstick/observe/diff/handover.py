"""Passes a record to the launcher, through files in its folder."""

from __future__ import annotations

import json
import time
from pathlib import Path
from typing import Any

import torch

from .files import View
from .revision import check_code

RANKS_WAIT_S = 60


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
            partial, note = self.out / f"{self.rank}.partial", self.out / "changed"
            code = check_code(note, self.view) if note.exists() else {}
            partial.write_text(json.dumps({**record, **code, "ranks": self.ranks}))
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
