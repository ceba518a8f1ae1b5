"""What all lanes share: the tasks still to claim, the clock and the outcomes."""

import math
import re
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from yardstick.plan import Json, Plan
from yardstick.records import TaskFiles
from yardstick.supervise.events import emit
from yardstick.supervise.locks import try_lock

NAN_LOSS = re.compile(
    rb"loss\w*[\"']?( is|[\s:=(\"']|tensor)+[-+]?(nan|inf(inity)?)\b|\b(nan|non-finite) loss"
)
NO_TIME = "Too little of the job's time was left to start it."


def _shows_nan(files: TaskFiles) -> bool:
    """Whether a failed attempt shows a loss that is not finite. The best so far starts at inf."""
    for path in filter(Path.is_file, [files.log, *files.kept.rglob("*")]):
        with path.open("rb") as lines:
            if any(NAN_LOSS.search(re.sub(rb"(best|min)[\w /]*?loss", b"", line.lower())) for line in lines):
                return True
    return False


class Job:
    def __init__(self, plan: Plan, deadline_s: float | None, nodes: int = 1) -> None:
        self.plan, self.nodes = plan, nodes
        self.started = time.monotonic()
        self.deadline = math.inf if deadline_s is None else self.started + deadline_s
        self.interrupted = self.moved = False
        self.waiting: list[Json] = []
        self.outcomes: dict[str, str] = {}

    def seconds_left(self) -> float:
        self.moved = self.moved or not self.plan.path.exists()
        return 0.0 if self.interrupted or self.moved else self.deadline - time.monotonic()

    def work_through(self, tasks: list[Json], lanes: Sequence[Callable[[], None]]) -> None:
        """Runs the lanes side by side. An error in one stops the others."""
        self.waiting = list(tasks)
        with ThreadPoolExecutor(len(lanes)) as threads:
            futures = [threads.submit(lane) for lane in lanes]
            # Signal handlers run in this thread alone, and a signal that another receives does not wake it.
            while wait(futures, timeout=0.1).not_done:
                if any(future.done() and future.exception() for future in futures):
                    self.interrupted = True
        for future in futures:
            future.result()

    def claim(self) -> tuple[TaskFiles, IO[bytes]] | None:
        """The plan's next task, locked; None at the end. One that another process holds goes to the back."""
        while self.seconds_left() > 0:
            try:
                files = TaskFiles(self.plan.folder, task := self.waiting.pop(0))
            except IndexError:
                break
            if not (lock := try_lock(files.lock)):
                self.waiting.append(task)
                time.sleep(0.1)
            elif files.is_done():
                lock.close()
                self.finish(task, "ok")
            elif self.time_budget(task) == 0:
                with lock:
                    self.record_failure(files, "no-time", NO_TIME)
            else:
                return files, lock
        return None

    def time_budget(self, task: Json) -> float | None:
        """The run's own budget, cut to what the job has left. Zero means that it must be skipped."""
        own, job = task.get("timeBudgetS"), self.plan.settings.job_budget
        if job is None or task["kind"] not in ("run", "command"):
            return own
        left = job.total_s - (time.monotonic() - self.started) - job.reserve_s
        budget = left if own is None else min(own, left)
        return budget if budget >= job.min_run_s and budget > 0 else 0

    def finish(self, task: Json, status: str, **why: Any) -> None:
        self.outcomes[task["name"]] = status
        self.interrupted |= status == "stopped"
        emit("done", task=task["name"], status=status, **why)

    def record_failure(self, files: TaskFiles, cause: str, message: str, **more: Any) -> None:
        if self.seconds_left() <= 0 and self.moved:
            return self.finish(files.task, "stopped")
        status = "skipped" if cause == "no-time" else "failed"
        with suppress(OSError):  # on a full disk, the event still tells
            fields = {"cause": cause, "message": message, "diverged": _shows_nan(files)}
            files.write_record(self.plan, status, fields | more)
        self.finish(files.task, status, message=message)
