"""What all lanes share: the tasks still to claim, the clock and the outcomes."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import IO

from yardstick.plan import Json, Plan
from yardstick.records import TaskFiles
from yardstick.supervise.events import emit
from yardstick.supervise.locks import try_lock


class Job:
    def __init__(self, plan: Plan, deadline_s: float | None) -> None:
        self.plan = plan
        self.started = time.monotonic()
        self.deadline = math.inf if deadline_s is None else self.started + deadline_s
        self.interrupted = False
        self.waiting: list[Json] = []
        self.outcomes: dict[str, str] = {}
        self.mutex = threading.Lock()

    def seconds_left(self) -> float:
        return 0.0 if self.interrupted else self.deadline - time.monotonic()

    def claim(self, prefer: Callable[[Json], bool]) -> tuple[TaskFiles, IO[bytes]] | None:
        """The next task with its lock. Waits for those that another command holds; None when all are over."""
        while self.waiting and self.seconds_left() > 0:
            with self.mutex:
                in_order = self.plan.raw["jobBudget"] is not None
                for task in sorted(self.waiting, key=lambda task: in_order or not prefer(task)):
                    files = TaskFiles(self.plan.folder, task)
                    if (lock := try_lock(files.lock)) is None:
                        continue
                    self.waiting.remove(task)
                    if not files.is_done():
                        return files, lock
                    lock.close()
                    self.finish(task, "ok")
            time.sleep(0.1)
        return None

    def time_budget(self, task: Json) -> float | None:
        """The run's own budget, cut to what the job has left. Zero means that it must be skipped."""
        own, job = task.get("timeBudgetS"), self.plan.raw["jobBudget"]
        if job is None or task["kind"] != "run":
            return own
        left = job["totalS"] - (time.monotonic() - self.started) - job["reserveS"]
        budget = left if own is None else min(own, left)
        return budget if budget >= job["minRunS"] and budget > 0 else 0

    def finish(self, task: Json, status: str, message: str | None = None) -> None:
        self.outcomes[task["name"]] = status
        why: Json = {"message": message} if message else {}
        emit("done", task=task["name"], status=status, **why)

    def record_failure(self, files: TaskFiles, cause: str, message: str) -> None:
        status = "skipped" if cause == "no-time" else "failed"
        with suppress(OSError):  # on a full disk, the event still tells
            files.write_record(status, {"cause": cause, "message": message})
        self.finish(files.task, status, message)
