"""The hook of `yardstick diff`: it records a few steps of a script, and contains what the script writes."""

from __future__ import annotations

from typing import Any

from ..patches import when_imported
from . import files, trackers


def install(order: dict[str, Any]) -> None:
    view = files.View(order["view"], order["caches"])
    files.redirect(view)
    trackers.silence(order["out"])

    def record(_: object) -> None:
        from .handover import Handover
        from .recorder import Recorder

        Recorder(order, Handover(order["out"], view).deliver).install()

    # Before its libraries, by which the launcher tells a torch that has no hook.
    when_imported("torch._utils", lambda _: open(f"{order['out']}/torch", "a").close())
    when_imported("torch", record)
