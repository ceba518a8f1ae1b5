"""A program and all that it starts, under a reaper. It needs only the standard library, of Python 3.9."""

from __future__ import annotations

import json
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

MARK = "YARDSTICK_RUN"  # in the environment of the whole tree, for when the reaper itself is killed
REAPER = [sys.executable, "-I", "-S", str(Path(__file__).with_name("reaper.py"))]


class ProcessTree:
    def __init__(
        self, args: list[str], env: dict[str, str], mark: str, cwd: Path | None = None, **streams: Any
    ) -> None:
        """Unless `streams` say otherwise, it has no input, and its output is piped to `reaper.stdout`."""
        self.mark, self.ended = mark, threading.Event()
        self.ending: dict[str, Any] = {}
        self.line, theirs = socket.socketpair()
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, **streams}
        with theirs:  # in a session of its own, so that a terminal's Ctrl-C reaches the supervisor alone
            self.reaper: Any = subprocess.Popen(
                [*REAPER, str(theirs.fileno())], pass_fds=[theirs.fileno()], start_new_session=True, **streams
            )
        orders = {"args": args, "env": env | {MARK: mark}, "cwd": cwd and str(cwd)}
        with suppress(OSError):
            self.line.sendall(json.dumps(orders).encode() + b"\n")
            self.line.recv(1)
        threading.Thread(target=self._await_ending, daemon=True).start()

    def _await_ending(self) -> None:
        try:
            with self.line.makefile("rb") as reader:
                self.ending = json.load(reader)
        except (OSError, ValueError):
            self.ending = {"code": self.reaper.wait() or 1}
            kill_marked(self.mark)
        self.reaper.wait()
        self.ended.set()

    def ask_to_stop(self, whole_group: bool = False) -> None:
        with suppress(OSError):
            self.line.sendall(b"g" if whole_group else b"p")

    def end(self) -> int:
        """Kills whatever is left. Returns the program's exit code."""
        with suppress(OSError):
            self.line.shutdown(socket.SHUT_WR)
        self.ended.wait()
        for stream in filter(None, [self.line, self.reaper.stdin]):
            stream.close()
        return self.ending["code"]


def kill_marked(mark: str) -> None:
    entry = os.fsencode(f"{MARK}={mark}")
    killed: set[Path] = set()
    while True:
        before = len(killed)
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if entry in (process / "environ").read_bytes().split(b"\0"):
                    os.kill(int(process.name), signal.SIGKILL)
                    killed.add(process)
        if len(killed) == before:
            return


def describe_exit(code: int) -> str:
    if code >= 0:
        return f"exited with code {code}."
    name = next((each.name for each in signal.Signals if each == -code), f"signal {-code}")
    hint = " The system does that when it runs out of memory." if -code == signal.SIGKILL else ""
    return f"was killed by {name}.{hint}"
