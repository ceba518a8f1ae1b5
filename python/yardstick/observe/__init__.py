"""Hooks inside a user's own Python, which may be as old as 3.8 and has none of our packages.

So this folder imports only the standard library and, by relative names, itself. `YARDSTICK_OBSERVE` holds a
JSON object. Each key names a module here, whose `install` is called with the key's value in every process.
"""

from __future__ import annotations

import importlib
import io
import json
import os
import sys
from collections.abc import Mapping
from types import BuiltinFunctionType
from typing import Any

from .patches import when_imported, wrap

VARIABLE = "YARDSTICK_OBSERVE"
STARTUP = os.path.join(os.path.dirname(__file__), "startup")


def observed(environment: Mapping[str, str], hooks: Mapping[str, Any]) -> dict[str, str]:
    """The environment in which every Python installs these hooks."""
    own = [entry for entry in environment.get("PYTHONPATH", "").split(os.pathsep) if entry != STARTUP]
    path = os.pathsep.join([STARTUP, *(own if own != [""] else [])])
    return {**environment, "PYTHONPATH": path, VARIABLE: json.dumps(hooks)}


def start() -> None:
    hooks = json.loads(os.environ.get(VARIABLE, "{}"))

    def pass_on(init: Any, *args: Any, **options: Any) -> None:
        """A launcher may give its children an environment of its own making."""
        given = os.environ if options.get("env") is None else options["env"]
        environment = {os.fsdecode(name): os.fsdecode(value) for name, value in given.items()}
        if VARIABLE not in environment or not environment.get("PYTHONPATH", "").startswith(STARTUP):
            options["env"] = observed(environment, hooks)
        init(*args, **options)

    when_imported("subprocess", lambda subprocess: wrap(subprocess.Popen, "__init__", pass_on))
    for name, settings in hooks.items():
        importlib.import_module(f".{name}", __name__).install(settings)
    # These hold the functions that they found, if imported before the hooks. pathlib did until Python 3.11.
    accessor = getattr(sys.modules.get("pathlib"), "_NormalAccessor", None)
    for holder in filter(None, [accessor, *map(sys.modules.get, ("bz2", "tarfile"))]):
        for name, held in list(vars(holder).items()):
            if isinstance(held, BuiltinFunctionType) and held.__module__ in ("posix", "io", "_io"):
                setattr(holder, name, getattr(os if held.__module__ == "posix" else io, held.__name__))
