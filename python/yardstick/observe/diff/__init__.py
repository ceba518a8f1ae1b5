"""The hook of `yardstick diff`: it records a few steps of a script, and contains what the script writes."""

from __future__ import annotations

from typing import Any

from .. import when_imported
from . import files, trackers


def install(order: dict[str, Any]) -> None:
    view = files.View(order["view"], order["caches"])
    files.redirect(view)
    trackers.silence(order["out"])

    def record(_: object) -> None:
        from .handover import Handover
        from .recorder import Recorder

        Recorder(order, Handover(order["out"], view).deliver).install()

    when_imported(
        "torch._utils", lambda _: open(f"{order['out']}/torch", "a").close()
    )  # before its libraries
    when_imported("torch", record)
