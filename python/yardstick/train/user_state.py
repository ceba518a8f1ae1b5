"""What a user's code keeps where no `state_dict` looks: in attributes, globals, classes and closures.

A checkpoint holds the plain values among them that the run has changed, and a digest of all that it has
changed. If the digests match after loading, the run goes on as if unbroken.
"""

import copy
import hashlib
import itertools
import random
import sys
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from types import CellType, FunctionType, GeneratorType, ModuleType, SimpleNamespace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from yardstick.optim.nested import with_nested
from yardstick.optim.snapshot import checksums
from yardstick.plan import Json

Place = tuple[str, ...]  # the attribute names and indices that lead to a value

SCALARS = (type(None), bool, int, float, str)
LIBRARIES = {"torch", "triton", "numpy", "yardstick", "__main__", *sys.stdlib_module_names}
HOLDERS = (Optimizer, nn.Module, SimpleNamespace, torch.optim.lr_scheduler.LRScheduler)
SAVED_BY_TORCH = {Optimizer: ("state", "param_groups"), nn.RNNBase: ("_flat_weights",)}


class UserState:
    def __init__(self, roots: Json) -> None:
        self.roots = roots
        self._read()
        self.first_values, self.first_digests = self.values, self.digests

    @classmethod
    def of(cls, model: nn.Module, optimizer: Optimizer) -> Self:
        """Modules count if they are not installed, or define the optimizer."""
        defining = {type(each).__module__ for each in with_nested(optimizer)}
        modules = {}
        for name, module in sorted(sys.modules.items()):
            file = getattr(module, "__dict__", {}).get("__file__")
            is_library = name.partition(".")[0] in LIBRARIES
            if file and not is_library and (name in defining or "-packages/" not in file):
                modules[name] = module
        return cls({"optimizer": optimizer, "model": model, **modules})

    def save(self) -> Json:
        self._read()
        changed = {at: digest for at, digest in self.digests.items() if self.first_digests.get(at) != digest}
        return {"digests": changed, "values": {at: self.values[at] for at in changed if at in self.values}}

    def restore(self, saved: Json) -> str | None:
        """Returns the name of something that is not as it was, if anything."""
        self._put(saved["values"])
        self._read()
        lost = (at for at, digest in saved["digests"].items() if self.digests.get(at) != digest)
        return next((".".join(at[1:]) for at in lost), None)

    def reset(self) -> None:
        """Puts the plain values back as they were at the start."""
        changed = self.save()["digests"]
        self._put({at: self.first_values[at] for at in changed if at in self.first_values})

    def _put(self, values: Mapping[Place, Any]) -> None:
        self._read()
        for at, value in values.items():
            held = self.objects.get(at)
            saved_as = dict if isinstance(held, dict) else list
            if isinstance(held, list | deque | dict) and isinstance(value, saved_as):
                held.clear()  # in place, as another name may lead to it too
                held.update(value) if isinstance(held, dict) else held.extend(value)
            elif isinstance(owner := self.objects.get(at[:-1]), dict) and at[-1] in owner:
                owner[at[-1]] = value
            else:
                with suppress(AttributeError):
                    setattr(owner, at[-1], value)

    def _read(self) -> None:
        self.objects: dict[Place, Any] = {}
        self.values: dict[Place, Any] = {}
        self.digests: dict[Place, str] = {}
        waiting: list[tuple[Place, Any]] = [((name,), root) for name, root in self.roots.items()]
        seen = set()
        for at, value in waiting:
            self.objects[at] = value
            plain = list(value) if type(value) is deque else dict(value) if isinstance(value, dict) else value
            if _is_plain(plain):
                self.values[at] = copy.deepcopy(plain)
                described = plain
            else:
                described = _describe(value)
                if id(value) not in seen:
                    seen.add(id(value))
                    waiting += [((*at, name), part) for name, part in self._parts(value)]
            self.digests[at] = hashlib.sha256(repr((type(value), described)).encode()).hexdigest()[:16]

    def _parts(self, value: Any) -> Iterable[tuple[str, Any]]:
        if isinstance(value, dict):
            names = (key if type(key) is str else str(index) for index, key in enumerate(value))
            return zip(names, value.values(), strict=True)
        if isinstance(value, list | tuple | deque):
            return [(str(index), part) for index, part in enumerate(value)]
        if isinstance(value, CellType):
            return [] if value == CellType() else [("cell_contents", value.cell_contents)]
        if isinstance(value, GeneratorType):
            return dict(value.gi_frame.f_locals).items() if value.gi_frame else []
        if isinstance(value, ModuleType):
            home = value.__name__
        else:
            home = (value if isinstance(value, type | FunctionType) else type(value)).__module__
        if home not in self.roots and not isinstance(value, HOLDERS):
            return []
        skipped = next((names for kind, names in SAVED_BY_TORCH.items() if isinstance(value, kind)), ())
        attributes = getattr(value, "__dict__", {})
        parts = {name: part for name, part in attributes.items() if name[:2] != "__" and name not in skipped}
        if isinstance(value, FunctionType):
            parts |= {"__defaults__": value.__defaults__, "__closure__": value.__closure__}
        return [*parts.items(), ("__class__", type(value))]


def _is_plain(value: Any, depth: int = 8) -> bool:
    if type(value) in (list, tuple, dict):
        parts = [*value, *value.values()] if type(value) is dict else value
        return depth > 0 and all(_is_plain(part, depth - 1) for part in parts)
    return type(value) in SCALARS


def _describe(value: Any) -> object:
    """What stands for a value that cannot be put back, apart from its parts."""
    match value:
        case nn.Parameter():
            return None
        case Tensor():
            return sorted(checksums(value)) if value.dim() else value.item()
        case np.ndarray() | np.generic():
            return hashlib.sha256(value.tobytes()).digest()
        case torch.Generator():
            return value.get_state().tolist()
        case random.Random():
            return value.getstate()
        case np.random.Generator() | np.random.RandomState():
            return copy.deepcopy(value).random()
        case set():
            return sorted(repr(part) if type(part) in SCALARS else "" for part in value)
        case list() | tuple() | deque() | dict():
            return len(value)
    return value if isinstance(value, itertools.count) else None
