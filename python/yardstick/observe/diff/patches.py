from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

undo: list[Callable[[], object]] = []  # for a process that records more than one run


def wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> Any:
    """Replaces a function or method, if it is there, by `wrapper(original, *args)`."""
    original = getattr(owner, name, None)
    if original is None:
        return None

    @functools.wraps(original)
    def wrapped(*args: Any, **options: Any) -> Any:
        return wrapper(original, *args, **options)

    setattr(owner, name, wrapped)
    undo.append(lambda: setattr(owner, name, original))
    return wrapped


def eager(function: Callable[..., Any]) -> Any:
    """The function, kept out of whatever torch.compile traces."""
    return sys.modules["torch"]._disable_dynamo(lambda *args, **options: function(*args, **options))
