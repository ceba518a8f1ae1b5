"""Whether the run of a git revision really ran that revision's code."""

from __future__ import annotations

import filecmp
import json
import os
import re
import sys
from pathlib import Path

import torch

from .files import View, is_within, unredirected

SOURCE = re.compile(r"\.([ch](c|h|pp|xx)?|cuh?|hip|in[cl]|pyx|pxd|rs|[fF]90|mm|metal)$")
BUILD_FILE = re.compile(
    r"(setup\.py|pyproject\.toml|Cargo\.toml|Makefile|CMakeLists\.txt|\.cmake|meson\.build)$"
)
COMPILES = re.compile(
    rb"ext[_-]modules?|extension_module|add_library|cdylib|nvcc|pybind11|(C|CXX|CUDA)_?FLAGS"
)


def is_same(file: str, other: str) -> bool:
    return os.path.isfile(file) and os.path.isfile(other) and filecmp.cmp(file, other, shallow=False)


def is_compiled(path: Path) -> bool:
    return path.is_file() and bool(
        SOURCE.search(path.name) or (BUILD_FILE.search(path.name) and COMPILES.search(path.read_bytes()))
    )


def was_built_from(library: Path, source: Path) -> bool:
    """Ninja notes each file that it compiled or included. Otherwise a library's symbols name its sources."""
    if (notes := library.with_name(".ninja_deps")).exists():
        return os.fsencode(source) in notes.read_bytes()
    return b"\0%b\0" % os.fsencode(source.name) in library.read_bytes()


@unredirected()
def check_code(note: Path, view: View) -> dict[str, list[str]]:
    """`note` names the project and its changed paths, and was written as the run began.

    What `escaped` was loaded as the working tree has it. What is `unbuilt` went into no library that the run
    compiled, so both sides may have loaded one binary.
    """
    project, changed = json.loads(note.read_text())
    named = [getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())]
    files = [file for file in [*named, *torch.ops.loaded_libraries] if isinstance(file, str)]
    loaded = [file for file in files if os.path.isabs(file) and os.path.isfile(file)]
    libraries = [Path(file).resolve() for file in loaded if file.endswith(".so")]
    built = [
        it for it in libraries if note.parent in it.parents and it.stat().st_mtime > note.stat().st_mtime
    ]
    is_build_stale = any(map(SOURCE.search, changed))

    def has_other_version(file: str) -> bool:
        if installed := file.partition("-packages/")[2]:  # `pip install .` gives both sides one copy
            sources = [f"{project}/{path}" for path in changed if f"/{path}".endswith(f"/{installed}")]
            return any(is_same(file, root + path) for path in sources for root in ("", view.root))
        if is_build_stale and file.endswith(".so") and is_within(view.outside(file), project):
            return not is_within(file, sys.prefix) and is_same(file, view.outside(file))
        own = view.for_reading(file)
        return own != file and not is_same(file, own)

    # The revision does without a new file. A submodule is one changed path.
    old = [Path(view.root + project, path) for path in changed]
    old += [it for top in old for it in top.rglob("*") if not is_same(str(it), view.outside(str(it)))]
    unbuilt = [it for it in filter(is_compiled, old) if not any(was_built_from(one, it) for one in built)]
    return {
        "escaped": [view.outside(file) for file in loaded if has_other_version(file)],
        "unbuilt": [os.path.relpath(source, view.root + project) for source in unbuilt],
    }
