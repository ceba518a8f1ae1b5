"""`python -m yardstick PLAN` does the plan's missing tasks, and writes their files beside it."""

import argparse
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from yardstick.errors import InputError
from yardstick.plan import Json, Plan
from yardstick.records import TaskFiles
from yardstick.supervise.child import STOP_SIGNALS
from yardstick.supervise.events import emit
from yardstick.supervise.job import Job
from yardstick.supervise.lane import Lane
from yardstick.supervise.preflight import Device, check_inputs, cpu_count, find_devices

DONE, FAILED, REFUSED, STOPPED = range(4)

WAITING_PROBE_BYTES = 8 << 30  # of a card's memory, for each probe that may be warming up on it


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m yardstick",
        description="Do a plan's missing tasks. Exits 0 (done), 1 (a failure), 2 (refused) or 3 (stopped).",
        epilog="example: python -m yardstick plan.json --deadline 3300",
    )
    parser.add_argument("plan", type=Path, help="a plan.json from `yardstick export`")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="these tasks alone")
    parser.add_argument(
        "--deadline", type=float, metavar="SECONDS", help="checkpoint and stop after this long"
    )
    parser.add_argument("--workers", type=int, metavar="N", help="at most this many processes at once")
    parser.add_argument("--require-gpu", action="store_true", help="refuse to train on a CPU")
    parser.add_argument("--lifeline", action="store_true", help="stop when standard input closes")
    return parser.parse_args()


def missing_tasks(plan: Plan, only: list[str] | None) -> list[Json]:
    if unknown := set(only or ()) - {task["name"] for task in plan.tasks}:
        raise InputError(f"{plan.path} has no task {min(unknown)!r}. Give --only names from its `tasks`.")
    chosen = [task for task in plan.tasks if only is None or task["name"] in only]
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


def places(devices: list[Device], training: bool) -> list[Device]:
    """A GPU trains one run at a time, but probes overlap their start-up. A CPU core takes one task."""
    if not devices[0].visible:
        return devices * min(cpu_count(), 8)
    probes = min(cpu_count() // 2 // len(devices), devices[0].memory_bytes // WAITING_PROBE_BYTES, 8)
    return devices * (1 if training else max(probes, 1))


def work_through(job: Job, tasks: list[Json], devices: list[Device]) -> None:
    job.waiting = list(tasks)
    with ThreadPoolExecutor(len(devices)) as threads:
        list(threads.map(Lane.work, [Lane(job, device) for device in devices]))


def run_plan(arguments: argparse.Namespace) -> int:
    job = Job(Plan(arguments.plan), arguments.deadline)
    listen_for_stop(job, arguments.lifeline)
    tasks = missing_tasks(job.plan, arguments.only)
    if not tasks:
        return DONE
    with ThreadPoolExecutor(1) as background:
        search = background.submit(find_devices)
        check_inputs(job.plan, tasks)
    devices = search.result()
    if arguments.require_gpu and not devices[0].visible:
        raise InputError("This study needs a GPU, and torch finds none here. Run `yardstick doctor`.")
    emit("plan", tasks=[task["name"] for task in tasks], device=devices[0].name)
    probes, runs = ([task for task in tasks if (task["kind"] == "run") == wanted] for wanted in (False, True))
    # Probes go first and in waves, so that nothing of ours starts up or trains while one is timed.
    wave = places(devices, training=False)[: arguments.workers]
    for start in range(0, len(probes), len(wave)):
        work_through(job, probes[start : start + len(wave)], wave)
    work_through(job, runs, places(devices, training=True)[: arguments.workers])
    outcomes = [job.outcomes.get(task["name"], "stopped") for task in tasks]
    return STOPPED if "stopped" in outcomes else FAILED if "failed" in outcomes else DONE


def main() -> int:
    try:
        return run_plan(parse_arguments())
    except InputError as error:
        emit("refused", message=str(error))
        return REFUSED


if __name__ == "__main__":
    sys.exit(main())
