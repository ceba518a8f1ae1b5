"""`python -m yardstick PLAN` does the plan's missing tasks, and writes their files beside it."""

import argparse
import os
import signal
import sys
import threading
import uuid
from pathlib import Path

from yardstick.errors import InputError
from yardstick.plan import Json, Plan
from yardstick.records import TaskFiles
from yardstick.supervise.child import STOP_SIGNALS
from yardstick.supervise.events import emit
from yardstick.supervise.job import Job

DONE, FAILED, REFUSED, STOPPED = range(4)


def parse_arguments(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m yardstick",
        description="Do a plan's missing tasks. Exits 0 (done), 1 (a failure), 2 (refused) or 3 (stopped).",
        epilog="example: python -m yardstick plan.json --deadline 3300",
    )
    add = parser.add_argument
    add("plan", type=Path, help="a plan.json from `yardstick export`")
    add("--only", nargs="+", metavar="NAME", help="these tasks alone; @FILE for a file of names")
    add("--deadline", type=float, metavar="SECONDS", help="checkpoint and stop after this long")
    add("--workers", type=int, metavar="N", help="at most this many tasks at once")
    add("--nodes", type=int, default=1, metavar="N", help="in a Slurm job: the nodes that one run may span")
    add("--require-gpu", action="store_true", help="refuse to train on a CPU")
    add("--lifeline", action="store_true", help="stop when standard input closes")
    arguments = parser.parse_args(argv)
    if arguments.workers is not None and arguments.workers < 1:
        parser.error("--workers must be 1 or more")
    if not 1 <= arguments.nodes <= int(os.environ.get("SLURM_JOB_NUM_NODES", 1)):
        parser.error("--nodes must be 1, or at most the nodes of the Slurm job that this runs in")
    return arguments


def _names_in(given: str) -> list[str]:
    try:
        return Path(given[1:]).read_text(encoding="utf-8-sig").split() if given.startswith("@") else [given]
    except (OSError, ValueError) as error:
        raise InputError(f"--only {given}: {error}. Give a text file with one task's name a line.") from error


def missing_tasks(plan: Plan, only: list[str] | None) -> list[Json]:
    names = {name for given in only or () for name in _names_in(given)}
    if unknown := names - {task["name"] for task in plan.tasks}:
        raise InputError(f"{plan.path} has no task {min(unknown)!r}. Give --only names from its `tasks`.")
    chosen = [task for task in plan.tasks if only is None or task["name"] in names]
    missing = []
    for files in (TaskFiles(plan.folder, task) for task in chosen):
        if files.is_done():
            files.remove_checkpoint()  # left by a kill just after the result was written
        else:
            missing.append(files.task)
    return missing


def listen_for_stop(job: Job, lifeline: bool) -> None:
    def stop(*_: object) -> None:
        job.interrupted = True

    def wait_for_end_of_input() -> None:
        while os.read(0, 4096):
            pass
        stop()

    for number in STOP_SIGNALS:
        signal.signal(number, stop)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # `nohup` must keep working
        signal.signal(signal.SIGHUP, stop)
    if lifeline:
        threading.Thread(target=wait_for_end_of_input, daemon=True).start()


def run_plan(arguments: argparse.Namespace) -> int:
    os.environ.setdefault("YARDSTICK_LAUNCH", uuid.uuid4().hex)  # runs of one launch took turns
    job = Job(Plan(arguments.plan), arguments.deadline, arguments.nodes)
    listen_for_stop(job, arguments.lifeline)
    tasks = missing_tasks(job.plan, arguments.only)
    try:
        if tasks and job.seconds_left() > 0:
            kind = job.plan.kind
            kind.load(kind.supervisor)(job, tasks, arguments.workers, arguments.require_gpu)
    except OSError as error:
        if job.plan.path.exists():
            cure = "The study's folder must be writable, and its disk have room."
            raise InputError(f"{error.filename or job.plan.folder}: {error.strerror}. {cure}") from error
    outcomes = {job.outcomes.get(task["name"], "stopped") for task in tasks}
    if "stopped" in outcomes and not job.plan.path.exists():
        cure = "Run the study again where it is now."
        raise InputError(f"{job.plan.folder} was moved or deleted in mid-run. {cure}")
    return STOPPED if "stopped" in outcomes else FAILED if "failed" in outcomes else DONE


def main(argv: list[str] | None = None) -> int:
    try:
        return run_plan(parse_arguments(argv))
    except InputError as error:
        emit("refused", message=str(error))
        return REFUSED


if __name__ == "__main__":
    sys.exit(main())
