"""Refusals, and the causes of failures."""

import errno
import os

FULL_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)  # safetensors gives only their words


class InputError(Exception):
    """Bad input. The message names the file, the cause and the cure."""


def describe_failure(error: BaseException) -> tuple[str, str]:
    """The cause and the message for a failure record."""
    link: BaseException | None = error
    while link is not None:
        if any(os.strerror(code) in str(link) or getattr(link, "errno", 0) == code for code in FULL_DISK):
            return "disk-full", f"{link}. Free some space, then run the study again."
        out_of_memory = type(link).__name__ in ("MemoryError", "OutOfMemoryError")
        if out_of_memory or "can't allocate memory" in str(link):
            detail = ". ".join(str(link).split(". ")[:3])
            cure = "Halve `batch` and double `accumulate` to train on the same tokens in less memory."
            return "out-of-memory", f"Out of memory ({detail or 'no detail'}). {cure}"
        if "use_deterministic_algorithms" in str(link):
            operation = str(link).split()[0]
            return "error", f'{operation} has no deterministic form on CUDA. Set "deterministic": false.'
        link = link.__cause__ or link.__context__
    return "error", str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
