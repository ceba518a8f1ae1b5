"""Files that a plan names by their hash, and functions from users' own Python files."""

import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from yardstick.errors import InputError
from yardstick.plan import REWRITE, UserSource


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check_file(path: Path, planned: str) -> None:
    try:
        sha256 = sha256_of(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Put the file there.") from error
    if sha256 != planned:
        raise InputError(f"{path} is not the file that was planned: its SHA-256 differs. {REWRITE}")


def read_source(source: UserSource) -> bytes:
    """The file's bytes, which must be the ones that went into the run's identity."""
    try:
        code = source.file.read_bytes()
    except OSError as error:
        raise InputError(f"{source.file}: {error.strerror}. Restore it, or correct the study.") from error
    if hashlib.sha256(code).hexdigest() != source.sha256:
        raise InputError(f"{source.file} has changed since the plan was made. Run or export the study again.")
    return code


def load_factory(source: UserSource) -> Callable[..., Any]:
    name = f"yardstick_user_{source.sha256[:12]}"
    if name not in sys.modules:
        code = compile(read_source(source), source.file, "exec", dont_inherit=True)
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(source.file)
        sys.path.insert(0, str(source.file.parent))
        exec(code, vars(module))
    factory = getattr(sys.modules[name], source.factory, None)
    if not callable(factory):
        raise InputError(
            f"{source.file} has no function {source.factory!r}. Define it, or correct `factory`."
        )
    return factory
