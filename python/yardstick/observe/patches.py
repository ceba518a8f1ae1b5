"""Ways to change other people's modules from outside."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any


def wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> Any:
    """Replaces a function or method, if it is there, by `wrapper(original, *args)`."""
    original: Any = getattr(owner, name, None)

    def wrapped(*args: Any, **options: Any) -> Any:
        return wrapper(original, *args, **options)

    if original is not None:
        setattr(owner, name, functools.wraps(original)(wrapped))
    return wrapped


def eager(function: Callable[..., Any]) -> Any:
    """The function, kept out of whatever torch.compile traces."""
    return sys.modules["torch"]._disable_dynamo(lambda *args, **options: function(*args, **options))


def find_after(finder: Any, name: str, *where: Any) -> Any:
    """The spec that an import would get if this finder passed."""
    later = [each for each in sys.meta_path[sys.meta_path.index(finder) + 1 :] if hasattr(each, "find_spec")]
    return next(filter(None, (each.find_spec(name, *where) for each in later)), None)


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
        spec = find_after(self, name, path, target) if name == self.name and self.is_waiting else None
        if spec and spec.loader:
            wrap(spec.loader, "exec_module", self.run)
        return spec

    def run(self, execute: Any, module: Any) -> None:
        execute(module)
        if module.__name__ == self.name and self.is_waiting:  # a zip file has one loader for all its modules
            self.is_waiting = False
            self.callback(module)
