"""A copy-on-write view of the file system, so that a script sees its own writes and the user never does.

The view of /a/b is ROOT/a/b. It starts as a link to /a/b, or lies below such a link. A write first turns each
linked folder above it into a folder of links. The script runs inside the view, and Python's absolute paths
are sent there too.
"""

from __future__ import annotations

import builtins
import fcntl
import io
import os
import shutil
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

from ..patches import when_imported, wrap

READ, CHANGE, REPLACE, ENTRY = "read", "change", "replace", "entry"  # the last does not follow a link
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC

_thread = threading.local()


def is_within(path: str, folder: str) -> bool:
    return (path + "/").startswith(folder.rstrip("/") + "/")


class View:
    def __init__(self, root: str, caches: list[str]) -> None:
        self.root, self.shared = root, ["/proc", "/sys", os.path.dirname(root), *caches]

    def is_linked(self, real: str) -> bool:
        with suppress(OSError):
            return os.readlink(self.root + real) == real
        return False

    def is_shared(self, path: str) -> bool:
        is_device = is_within(path, "/dev") and not is_within(path, "/dev/shm")
        return is_device or any(is_within(path, folder) for folder in self.shared)

    def outside(self, path: str) -> str:
        return path[len(self.root) :] or "/" if is_within(path, self.root) else path

    def for_reading(self, path: str) -> str:
        real, above = self.outside(os.path.abspath(path)), ""
        if self.is_shared(real) or ".." in path.split("/"):  # only the kernel knows where a link's .. leads
            return path
        for name in real.split("/")[1:]:
            above += "/" + name
            if self.is_linked(above):
                return real
        return self.root + real

    def for_writing(self, path: str, use: str) -> str:
        folder, name = os.path.split(path.rstrip("/") or "/")
        is_entry = use == ENTRY and name not in ("", ".", "..")
        resolved = os.path.join(os.path.realpath(folder), name) if is_entry else os.path.realpath(path)
        real = self.outside(resolved)
        if self.is_shared(real):
            return real
        self.open_folder(os.path.dirname(real))
        own = self.root + real
        if use != ENTRY and self.is_linked(real):
            if os.path.isdir(real):
                self.open_folder(real)
            elif not os.path.isfile(real):
                return real  # a pipe
            else:
                partial = f"{own}.{os.getpid()}.{threading.get_ident()}"
                shutil.copy2(real, partial) if use == CHANGE else open(partial, "w").close()
                os.replace(partial, own)
        return own

    def open_folder(self, real: str) -> None:
        """Makes the view of a folder a folder of our own, with a link for each entry."""
        if real != "/":
            self.open_folder(os.path.dirname(real))
        own = self.root + real
        if not self.is_linked(real) or not os.path.isdir(real):
            return
        with open(self.root + ".lock", "a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # ranks and workers share the view
            if self.is_linked(real):
                self.link_entries(real, own + ".opening")
                os.unlink(own)
                os.rename(own + ".opening", own)

    def link_entries(self, real: str, own: str) -> None:
        os.mkdir(own)
        for name in sorted(os.listdir(real)):
            target = os.path.join(real, name)
            if os.path.islink(target):  # the user's own links stay inside the view
                target = self.root + os.path.realpath(target)
            os.symlink(target, os.path.join(own, name))


@contextmanager
def unredirected() -> Iterator[None]:
    _thread.is_unredirected = True
    try:
        yield
    finally:
        _thread.is_unredirected = False


class Redirected:
    """A function whose paths lead into the view. Like a built-in, it does not bind as a method."""

    def __init__(self, original: Any, view: View, uses: Callable[..., dict[str, str]]) -> None:
        self.__wrapped__, self.__name__, self.view, self.uses = original, original.__name__, view, uses

    def __call__(self, *args: Any, **options: Any) -> Any:
        if getattr(_thread, "is_unredirected", False):
            return self.__wrapped__(*args, **options)
        given = list(args)
        with unredirected():
            for place, (name, use) in enumerate(self.uses(*args, **options).items()):
                at = options.get("dir_fd", options.get("dst_dir_fd" if place else "src_dir_fd"))
                if place < len(given):
                    given[place] = self.move(given[place], use, at)
                elif name in options:
                    options[name] = self.move(options[name], use, at)
        return self.__wrapped__(*given, **options)

    def move(self, given: object, use: str, at: int | None) -> object:
        if not use or not isinstance(given, (str, bytes, os.PathLike)) or given in ("", b"", ":memory:"):
            return given
        path = os.fsdecode(given)
        # The working folder is in the view. But one of its links must pass for the file that it stands for.
        if use == READ and (at is not None or not (os.path.isabs(path) or "stat" in self.__name__)):
            return given
        path = path if at is None else os.path.join(folder_of(at), path)
        moved = self.view.for_reading(path) if use == READ else self.view.for_writing(path, use)
        return os.fsencode(moved) if isinstance(given, bytes) else moved


class LinkedFolder:
    """A link of the view, listed as the folder that it stands for, since `Path.rglob` enters no link."""

    def __init__(self, entry: os.DirEntry[str]) -> None:
        self.name, self.path, self.inode = entry.name, entry.path, entry.inode
        self.is_dir, self.stat = lambda **_: True, lambda **_: entry.stat()
        self.is_file = self.is_symlink = self.is_junction = lambda **_: False

    def __fspath__(self) -> str:
        return self.path


class Listing(map, AbstractContextManager):
    def close(self, *_: object) -> None:
        """The folder was read whole."""

    __exit__ = close


def folder_of(descriptor: int) -> str:
    if sys.platform == "linux":
        return os.readlink(f"/proc/self/fd/{descriptor}")
    return os.fsdecode(fcntl.fcntl(descriptor, 50, bytes(1024)).rstrip(b"\0"))  # F_GETPATH


def redirect(view: View) -> None:
    def send(owner: Any, names: str, uses: Callable[..., dict[str, str]] | None = None, **fixed: str) -> None:
        for name in names.split():
            setattr(owner, name, Redirected(getattr(owner, name), view, uses or (lambda *_, **__: fixed)))

    def by_mode(file: object = None, mode: str = "r", *_: object, **__: object) -> dict[str, str]:
        return {"file": REPLACE if "w" in mode else CHANGE if set(mode) & set("ax+") else READ}

    def by_flags(path: object, flags: int, *_: object, **__: object) -> dict[str, str]:
        return {"path": REPLACE if flags & os.O_TRUNC else CHANGE if flags & WRITING else READ}

    def save_tokenizer(save: Any, *args: Any, **options: Any) -> None:
        Redirected(save, view, lambda *_, **__: {"self": "", "path": REPLACE})(*args, **options)

    def as_listed(entry: os.DirEntry[str]) -> object:
        if not (entry.is_symlink() and entry.is_dir() and isinstance(entry.path, str)):
            return entry
        with unredirected():
            return LinkedFolder(entry) if view.is_linked(os.readlink(entry.path)) else entry

    def scan(scandir: Any, path: Any = None) -> Any:
        return scandir(path) if isinstance(path, int) else Listing(as_listed, list(scandir(path)))

    wrap(os, "scandir", scan)
    send(builtins, "open", by_mode)
    send(io, "open", by_mode)
    send(os, "open", by_flags)
    send(os, "stat lstat access listdir scandir readlink", path=READ)
    send(os, "chdir chmod chown utime truncate", path=CHANGE)
    send(os, "mkdir remove unlink", path=ENTRY)
    send(os, "rmdir", path=CHANGE)
    send(os, "rename replace", src=ENTRY, dst=ENTRY)
    send(os, "link", src=CHANGE, dst=ENTRY)
    send(os, "symlink", src="", dst=ENTRY)
    # These open files from compiled code.
    when_imported("torch.serialization", lambda it: send(it, "_open_zipfile_writer", name_or_buffer=REPLACE))
    when_imported("safetensors", lambda it: send(it, "serialize_file", tensor_dict="", filename=REPLACE))
    when_imported("torch.distributed.rendezvous", lambda it: send(it, "FileStore", file_name=CHANGE))
    when_imported("sqlite3", lambda it: send(it, "connect", database=CHANGE))
    when_imported("tokenizers", lambda it: wrap(it.Tokenizer, "save", save_tokenizer))
    os.chdir(os.getcwd())  # a wrapper may have left the view
