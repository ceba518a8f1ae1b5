"""Imports from a copy of the project, although `pip install -e` or PYTHONPATH leads to the project itself."""

from __future__ import annotations

import os
import sys
from importlib.machinery import PathFinder
from typing import Any

from .patches import find_after


class Redirect:
    def __init__(self, project: str, copy: str) -> None:
        self.project, self.copy = project, copy

    def move(self, path: str) -> str:
        """An environment may lie in the project, and so may the copy."""
        real = os.path.realpath(path) + "/"
        is_ours = real.startswith((self.copy + "/", sys.prefix + "/"))
        if is_ours or not os.path.isabs(path) or not real.startswith(self.project + "/"):
            return path
        return self.copy + real[len(self.project) : -1]

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        """Looks in the copy of whatever folder the later finders find the module in."""
        spec = find_after(self, name, path, target)
        if spec and spec.has_location:
            folder = os.path.dirname([*(spec.submodule_search_locations or ()), spec.origin][0])
            if (copy := self.move(folder)) != folder:
                return PathFinder.find_spec(name, [copy]) or spec
        return spec


def install(folders: dict[str, str]) -> None:
    redirect = Redirect(folders["from"], folders["to"])
    sys.path[:] = map(redirect.move, sys.path)
    sys.meta_path.insert(sys.meta_path.index(PathFinder), redirect)
