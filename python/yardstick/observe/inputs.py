"""Logs what this process reads, writes, looks for, lists, imports and starts.

Each line is `[kind, path, stamp]`, written when it first happens, so a kill or a fork loses none.
`supervise/command/inputs.py` makes sense of them.
"""

from __future__ import annotations

import json
import os
import re
import sys
from contextlib import suppress
from typing import Any

PACKAGE = re.compile(r"-packages/(?<=site-packages/|dist-packages/)[^/]+")
PYTHONS_OWN = tuple(f"{sys.base_prefix}/{part}/" for part in ("lib", "lib64", "bin", "etc", "ssl", "include"))
MAX_DETAILED_BYTES = 4 << 20  # of the log, past which a file of data counts by its folder
STARTS = {"subprocess.Popen": 1, "os.exec": 1, "os.posix_spawn": 1, "os.system": 0}  # where the command is
LISTS, OPENS_NATIVELY = ("os.listdir", "os.scandir"), ("sqlite3.connect", "ctypes.dlopen")
EVENTS = frozenset(["open", "exec", "import", "os.rename", *LISTS, *OPENS_NATIVELY, *STARTS])

_stat = os.stat


def stamp_of(path: str) -> list[int] | None:
    """Changes whenever a plain file does. The last is its time of change, which no copy can forge."""
    with suppress(OSError, ValueError):
        found = _stat(path)
        if found.st_mode & 0o170000 == 0o100000:
            return [found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns]
    return None


class Log:
    def __init__(self, folder: str) -> None:
        self.skipped, self.size = (*PYTHONS_OWN, *map(os.path.dirname, (os.__file__, __file__)), folder), 0
        self.file = os.path.join(folder, f"{os.uname().nodename}.jsonl")  # NFS cannot share an append
        self.seen: set[tuple[str, str]] = set()

    def add(self, kind: str, text: str, stamp: object = None) -> None:
        self.seen.add((kind, text))
        with open(self.file, "ab", buffering=0) as file:
            file.write(json.dumps([kind, text, stamp]).encode() + b"\n")
            self.size = file.tell()

    def add_path(self, kind: str, given: Any) -> None:
        """Most calls come from imports, which the first lines turn away."""
        if isinstance(given, int) or ".pyc" in (path := os.fsdecode(given))[-24:]:
            return
        if package := PACKAGE.search(path):
            # The metadata of every package is read, whether or not it is used.
            if kind == "code" and ("package", module := path[: package.end()]) not in self.seen:
                self.add("package", module)
            return
        path = os.path.abspath(path)
        if path.startswith(self.skipped):
            return
        if kind in ("read", "probe") and self.size > MAX_DETAILED_BYTES:
            folder, suffix = os.path.dirname(path), os.path.splitext(path)[1]
            if suffix and folder != os.getcwd():
                kind, path = f"{kind} many", f"{folder}/*{suffix}"
        if (kind, path) not in self.seen:
            self.add(kind, path, stamp_of(path))

    def hear(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "open":
            if not args[2] & (os.O_WRONLY | os.O_TRUNC):
                self.add_path("read", args[0])
            if args[2] & (os.O_WRONLY | os.O_RDWR):
                self.add_path("write", args[0])
        elif event in ("exec", "import"):
            file = args[0].co_filename if event == "exec" else args[1]
            if file and not file.startswith("<"):
                self.add_path("code", file)
        elif event in LISTS:
            if "importlib" not in sys._getframe(2).f_code.co_filename:
                self.add_path("list", args[0] or ".")
        elif event in STARTS:
            words = args[STARTS[event]]
            for word in [words] if isinstance(words, (str, bytes)) else words:
                self.add("word", os.fsdecode(word))
        elif event == "os.rename":
            self.add_path("write", args[1])
        else:
            self.add_path("read", args[0])
            self.add_path("write", args[0])

    def stat(self, path: Any, **options: Any) -> os.stat_result:
        """Python tells of no `os.stat`, by which a script asks for a file that it can do without."""
        with suppress(Exception):
            self.add_path("probe", path)
        return _stat(path, **options)


def install(folder: str) -> None:
    log = Log(folder)

    def hook(event: str, args: tuple[Any, ...]) -> None:
        if event in EVENTS:
            with suppress(Exception):  # it would reach the script
                log.hear(event, args)

    with suppress(OSError):
        log.add("python", sys.executable)
    sys.addaudithook(hook)
    os.stat = log.stat
    for functions in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
        functions.add(os.stat)
