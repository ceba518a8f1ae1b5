"""Hooks inside a user's own Python, which may be as old as 3.8 and has none of our packages.

So this folder imports only the standard library and, by relative names, itself. `YARDSTICK_OBSERVE` holds a
JSON object. Each key names a module here, whose `install` is called with the key's value in every process.
"""

from __future__ import annotations

import functools
import importlib
import json
import os
import sys
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

VARIABLE = "YARDSTICK_OBSERVE"
STARTUP = os.path.join(os.path.dirname(__file__), "startup")


def observed(environment: Mapping[str, str], hooks: Mapping[str, Any]) -> dict[str, str]:
    """The environment in which every Python installs these hooks."""
    own = [entry for entry in environment.get("PYTHONPATH", "").split(os.pathsep) if entry != STARTUP]
    path = os.pathsep.join([STARTUP, *(own if own != [""] else [])])
    return {**environment, "PYTHONPATH": path, VARIABLE: json.dumps(hooks)}


def start() -> None:
    hooks = json.loads(os.environ.get(VARIABLE, "{}"))
    when_imported("subprocess", lambda subprocess: _pass_on(subprocess.Popen, hooks))
    for name, settings in hooks.items():
        importlib.import_module(f".{name}", __name__).install(settings)


def _pass_on(popen: Any, hooks: Mapping[str, Any]) -> None:
    """A launcher may give its children an environment of its own making."""
    original = popen.__init__

    @functools.wraps(original)
    def init(self: Any, *args: Any, **options: Any) -> None:
        given = os.environ if options.get("env") is None else options["env"]
        environment = {os.fsdecode(name): os.fsdecode(value) for name, value in given.items()}
        if VARIABLE not in environment or not environment.get("PYTHONPATH", "").startswith(STARTUP):
            options["env"] = observed(environment, hooks)
        original(self, *args, **options)

    popen.__init__ = init


def when_imported(name: str, callback: Callable[[Any], object]) -> None:
    """Calls back with the module once it has run, before its importer gets it; or now, if it is there."""
    if name in sys.modules:
        callback(sys.modules[name])
    else:
        sys.meta_path.insert(0, _Watcher(name, callback))


class _Watcher:
    def __init__(self, name: str, callback: Callable[[Any], object]) -> None:
        self.name, self.callback, self.is_waiting = name, callback, True

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != self.name or not self.is_waiting:
            return None
        later = [
            each for each in sys.meta_path[sys.meta_path.index(self) + 1 :] if hasattr(each, "find_spec")
        ]
        spec: Any = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec is None or spec.loader is None:
            return spec
        run = spec.loader.exec_module

        def run_and_call_back(module: ModuleType) -> None:
            run(module)
            if module.__name__ == name and self.is_waiting:  # a zip file has one loader for all its modules
                self.is_waiting = False
                self.callback(module)

        spec.loader.exec_module = run_and_call_back
        return spec
