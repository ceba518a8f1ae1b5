"""Hashes of inputs. `src/workloads/command/hashes.ts` gives the same, and shares the remembered ones."""

import hashlib
import os
from contextlib import suppress

from yardstick.observe.inputs import stamp_of
from yardstick.supervise.child import cache_folder

SMALL_BYTES = 1 << 20  # a larger file's hash is remembered
CHANGED = "changed"  # in place of a hash, when the content that was read is gone


def hash_file(path: str) -> str:
    stamp = stamp_of(path) or [0, 0]
    note = cache_folder() / "hashes" / "-".join(map(str, stamp))
    if stamp[1] > SMALL_BYTES and note.is_file() and (known := note.read_text()):
        return known
    try:
        with open(path, "rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except OSError:
        return CHANGED
    if stamp[1] > SMALL_BYTES:
        with suppress(OSError):
            note.parent.mkdir(parents=True, exist_ok=True)
            note.write_text(found)
    return found


def hash_folder(pattern: str, with_stamps: bool) -> str:
    """Of the names that match `FOLDER/*SUFFIX`, and perhaps their sizes and times."""
    folder, _, suffix = pattern.rpartition("/*")
    names = os.listdir(folder) if os.access(folder, os.R_OK) else []
    stamps = {name: stamp_of(f"{folder}/{name}") for name in names if name.endswith(suffix)}
    lines = [f"{name} {s[1]} {s[2]}" if with_stamps else name for name, s in stamps.items() if s]
    return hashlib.sha256(b"\n".join(sorted(map(os.fsencode, lines)))).hexdigest()[:16]
