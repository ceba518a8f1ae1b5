"""One place on a device, through which tasks pass one at a time."""

import json
import math
import queue
import signal
import time

from yardstick.plan import Json
from yardstick.records import TaskFiles
from yardstick.supervise.child import STOP_SIGNALS, Child
from yardstick.supervise.events import emit
from yardstick.supervise.job import Job
from yardstick.supervise.preflight import Device

CHECKPOINT_GRACE_S = 120
SETUP = ("model", "corpus", "optimizer", "recipe")


def _worker_key(task: Json) -> str:
    """Tasks with the same key can share a worker: an arm's seeds do, probes never."""
    shared = [task.get(key) for key in SETUP] if task["kind"] == "run" else task["name"]
    return json.dumps(shared, sort_keys=True)


class Lane:
    def __init__(self, job: Job, device: Device) -> None:
        self.job, self.device = job, device
        self.child: Child | None = None
        self.key: str | None = None
        self.last_run_s = 0.0

    def work(self) -> None:
        try:
            while claimed := self.job.claim(lambda task: _worker_key(task) == self.key):
                files, lock = claimed
                with lock:
                    if self.last_run_s > self.job.seconds_left() and _worker_key(files.task) == self.key:
                        return  # it would not end before the deadline
                    self._attempt(files)
        finally:
            self._end_child()

    def _end_child(self) -> int:
        child, self.child, self.key = self.child, None, None
        return child.end() if child else 0

    def _attempt(self, files: TaskFiles) -> None:
        task, job = files.task, self.job
        budget = job.time_budget(task)
        if budget == 0:
            job.record_failure(files, "no-time", "Too little of the job's time was left to start it.")
            return
        if self.child is None or self.key != _worker_key(task) or self.child.process.poll() is not None:
            self._end_child()
            self.child, self.key = Child(job.plan.path, self.device.visible), _worker_key(task)
        emit("start", task=task["name"])
        self.child.send({"task": task, "time_budget_s": budget})
        ending = self._follow(self.child, files)
        status = "ok" if files.is_done() else ending["status"]
        if task["kind"] != "run" or ending["status"] != "ok":
            self._end_child()
        if status == "ok":
            files.remove_checkpoint()
            self.last_run_s = ending.get("training_s", 0.0)
        if status == "failed":
            job.record_failure(files, ending["cause"], ending["message"])
        else:
            job.interrupted |= status == "stopped"
            job.finish(task, status)

    def _follow(self, child: Child, files: TaskFiles) -> Json:
        """Passes progress on, and returns how the task ended."""
        task, is_run = files.task, files.task["kind"] == "run"
        patience = self.job.plan.raw["hangTimeoutS"] if is_run else task["timeoutS"]
        heard, give_up, training = time.monotonic(), math.inf, False
        while time.monotonic() < give_up:
            if self.job.seconds_left() <= 0 and give_up == math.inf:
                child.process.send_signal(signal.SIGTERM)
                give_up = time.monotonic() + (CHECKPOINT_GRACE_S if training else 0)
            try:
                message = child.messages.get(timeout=0.1)
            except queue.Empty:
                if time.monotonic() - heard <= patience:
                    continue
                self._end_child()
                if is_run:
                    return _failure(
                        "hang", f"No progress for {patience:g} s. If it is only slow, raise `hangTimeoutS`."
                    )
                return _failure("timeout", f"Not done after {patience:g} s.")
            if message is None:
                return self._explain_death(files)
            if message["event"] == "ended":
                return message
            if message["event"] == "turn":  # waiting for another probe does not count against this one
                heard = math.inf if message["waiting"] else time.monotonic()
                continue
            heard, training = time.monotonic(), True
            emit(message.pop("event"), task=task["name"], **message)
        return {"status": "stopped"}

    def _explain_death(self, files: TaskFiles) -> Json:
        code = self._end_child()
        if self.job.seconds_left() <= 0 or -code in STOP_SIGNALS:
            return {"status": "stopped"}
        how = f"exited with code {code}" if code >= 0 else f"was killed by {signal.Signals(-code).name}"
        hint = " The system does that when it runs out of memory." if -code == signal.SIGKILL else ""
        return _failure("crash", f"The worker {how}.{hint} See {files.log.parent.name}/{files.log.name}.")


def _failure(cause: str, message: str) -> Json:
    return {"status": "failed", "cause": cause, "message": message}
