"""Stands between the supervisor and a program, so that nothing which the program starts outlives either.

On Linux every orphan below it becomes its child, whatever session it is in. It runs as a script with the
standard library alone, and talks to `process.py` over a socket: orders come in, and the ending goes out.
"""

import ctypes
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress

PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36
STRAGGLER_GRACE_S = 0.25  # for helpers that end with their parent, such as a `tee`
GIVE_UP_S = 30  # on a process that cannot be killed


def prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, value, 0, 0, 0)


def has_children() -> bool:
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def kill_children() -> None:
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{pid}/stat", "rb") as stat:
            if stat.read().rpartition(b") ")[2].split()[1:2] == [b"%d" % os.getpid()]:
                os.kill(int(pid), signal.SIGKILL)


def signal_group(leader: int, number: int) -> None:
    with suppress(OSError):
        os.killpg(leader, number)


def obey(line: socket.socket, pid: int) -> None:
    """`p` asks the program to stop, and `g` its whole group. The line closes when the supervisor dies."""
    with suppress(OSError):
        while order := line.recv(1):
            os.kill(pid if order == b"p" else -pid, signal.SIGTERM)
    signal_group(pid, signal.SIGKILL)


def run(line: socket.socket) -> dict[str, object]:
    with line.makefile("rb") as reader:
        orders = json.loads(reader.readline())
    line.sendall(b"\n")  # only now may single bytes follow
    started = time.monotonic()
    try:
        program = subprocess.Popen(
            **orders, start_new_session=True, preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        )
    except (OSError, ValueError) as error:
        return {"code": 127, "error": str(error)}
    threading.Thread(target=obey, args=(line, program.pid), daemon=True).start()
    pid = 0
    while pid != program.pid:
        pid, status, usage = os.wait4(-1, 0)
    ended, program.returncode = time.monotonic(), os.waitstatus_to_exitcode(status)
    while has_children() and (waited := time.monotonic() - ended) < GIVE_UP_S:
        if waited > STRAGGLER_GRACE_S or program.returncode:
            kill_children()
        time.sleep(0.005)
    signal_group(pid, signal.SIGKILL)  # all that can be done off Linux
    rss_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {"code": program.returncode, "elapsed_s": ended - started, "rss_bytes": rss_bytes}


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGHUP):
        signal.signal(number, lambda *_: None)  # Slurm signals every process of a job
    prctl(PR_SET_CHILD_SUBREAPER, 1)
    with socket.socket(fileno=int(sys.argv[1])) as line, suppress(OSError, ValueError):
        line.sendall(json.dumps(run(line)).encode())


if __name__ == "__main__":
    main()
