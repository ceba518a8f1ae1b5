"""Triton compiles each kernel at its first launch, one after another. This compiles them side by side."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import triton


def precompile(work: Callable[[], object]) -> None:
    """Calls `work` but skips the kernels that are not compiled yet, so its results are meaningless."""
    seen = set()
    with ThreadPoolExecutor() as threads, triton.knobs.runtime.scope():

        def defer(fn: Any, key: str, compile: dict[str, Any], **_: object) -> bool:
            if (fn.jit_function, key) not in seen:
                seen.add((fn.jit_function, key))
                # An error is dropped here, and raised by the kernel's real launch.
                threads.submit(lambda: fn.jit_function.preload(compile["specialization_data"]).run)
            return True

        triton.knobs.runtime.jit_cache_hook = lambda **call: not call["is_manual_warmup"] and defer(**call)
        work()
