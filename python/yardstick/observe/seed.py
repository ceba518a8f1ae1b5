"""Puts a script on a seed of ours.

Generators that the script leaves unseeded start from that seed. Each seed that it sets itself is moved by a
multiple of ours, so that its ranks still differ, and so that on seed 0 it keeps its own numbers.
"""

from __future__ import annotations

import itertools
import numbers
import os
from typing import Any

from .patches import when_imported, wrap

STRIDE = 1_000_003  # far more than the ranks or epochs that a script adds to its seed


def install(seed: int) -> None:
    first = 1_000_000_007 + int(os.environ.get("RANK") or 0)

    def move(owner: Any, name: str, keyword: str = "seed", place: int = 0, fills_in: bool = True) -> None:
        """Wraps a function that takes a seed at `place` or as `keyword`."""
        fresh = itertools.count(first, 1 << 16)

        def seeded(original: Any, *args: Any, **options: Any) -> Any:
            given = args[place] if len(args) > place else options.pop(keyword, None)
            if given is None and fills_in:
                given = next(fresh) % 2**32
            if isinstance(given, numbers.Integral) and seed:
                given = (int(given) + seed * STRIDE) % 2**32
            return original(*args[:place], given, *args[place + 1 :], **options)

        wrap(owner, name, seeded)

    def in_python(random: Any) -> None:
        move(random, "seed", "a")
        move(random.Random, "seed", "a", place=1, fills_in=False)  # temporary files need fresh names
        random.seed()

    def in_numpy(random: Any) -> None:
        move(random, "seed")
        move(random, "default_rng")
        random.seed()

    when_imported("random", in_python)
    when_imported("numpy.random", in_numpy)
    when_imported("torch.random", lambda it: move(it, "manual_seed"))
    when_imported("torch.cuda.random", lambda it: move(it, "manual_seed"))
    when_imported("torch.cuda.random", lambda it: move(it, "manual_seed_all"))
    when_imported("torch", lambda torch: torch.manual_seed(first))
