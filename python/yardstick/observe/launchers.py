"""Reaches a Python that a shell gives another PYTHONPATH, as in `PYTHONPATH=src python train.py`."""

from __future__ import annotations

import os
import shlex
import shutil
from contextlib import suppress
from pathlib import Path

from . import STARTUP

PROGRAMS = ["python", "python3", "torchrun", "accelerate", "deepspeed", "uv"]
LAUNCHER = """#!/bin/sh
ours={folder}:
PATH=${{PATH%%"$ours"*}}${{PATH#*"$ours"}} PYTHONPATH={startup}${{PYTHONPATH:+:$PYTHONPATH}} exec {name} "$@"
"""


def with_launchers(environment: dict[str, str], args: list[str], scratch: Path) -> dict[str, str]:
    """Puts stand-ins first on the PATH, if the command or a file that it names sets PYTHONPATH."""
    texts = list(args)
    for path in (Path(environment.get("PWD", "."), arg) for arg in args):
        with suppress(OSError, ValueError):
            if path.is_file() and path.suffix != ".py" and path.stat().st_size < 1 << 20:
                texts.append(path.read_text())
    if not any("PYTHONPATH=" in text for text in texts):
        return environment
    folder, path_now = scratch / "bin", environment.get("PATH", os.defpath)
    folder.mkdir(exist_ok=True)
    for name in (name for name in PROGRAMS if shutil.which(name, path=path_now)):
        text = LAUNCHER.format(folder=shlex.quote(str(folder)), startup=shlex.quote(STARTUP), name=name)
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
    return {**environment, "PATH": f"{folder}{os.pathsep}{path_now}"}
