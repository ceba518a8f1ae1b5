"""One place on a device, through which tasks pass one at a time."""

import json
import math
import queue
import time

from yardstick.plan import Json, Plan
from yardstick.records import TaskFiles
from yardstick.supervise.child import STOP_SIGNALS, Child, start_worker
from yardstick.supervise.events import emit
from yardstick.supervise.job import Job
from yardstick.supervise.preflight import Device
from yardstick.supervise.process import describe_exit
from yardstick.supervise.torchrun import Torchrun

CHECKPOINT_GRACE_S = 120


def _setup(task: Json) -> str:
    """The same for the tasks that differ in their seeds alone."""
    keys = ("model", "corpus", "optimizer", "recipe", "parallel")
    return json.dumps([task.get(key) for key in keys], sort_keys=True)


def _worker_key(plan: Plan, task: Json) -> str:
    """Tasks with the same key can share a worker. Probes and runs of a user's code never do."""
    if task["kind"] != "run" or (run := plan.run(task)).has_user_code:
        return task["name"]
    if run.optimizer.gradient_release:  # its hooks keep their model alive
        return _setup(task) if plan.kind.reuses_model else task["name"]
    return json.dumps(task["optimizer"].get("requires", []))  # a library may change torch for good


class Lane:
    def __init__(self, job: Job, device: Device, keeps_spare: bool = False) -> None:
        """With `keeps_spare`, the next run's worker does its imports during this run."""
        self.job, self.device, self.keeps_spare = job, device, keeps_spare
        self.workers: list[Child] = []  # that of the last task, and any spare
        self.key: str | None = None
        self.last_run_s: dict[str, float] = {}  # by setup

    def work(self) -> None:
        try:
            while claimed := self.job.claim():
                files, lock = claimed
                with lock:
                    if self.last_run_s.get(_setup(files.task), 0) > self.job.seconds_left():
                        return  # it would not end before the deadline
                    self._attempt(files)
        finally:
            for worker in self.workers:
                worker.end()

    def _choose_worker(self, key: str) -> Child:
        plan, visible = self.job.plan, self.device.visible
        if self.workers and self.key != key:
            self.workers[0].end()
        alive = [worker for worker in self.workers if not worker.ended.is_set()]
        self.key, self.workers = key, alive or [start_worker(plan, visible)]
        will_change = any(_worker_key(plan, following) != key for following in self.job.waiting[:1])
        if self.keeps_spare and will_change and len(self.workers) == 1:
            self.workers.append(start_worker(plan, visible, "--spare"))
        return self.workers[0]

    def _attempt(self, files: TaskFiles) -> None:
        task, job = files.task, self.job
        for folder in (files.log.parent, files.checkpoint.parent):
            folder.mkdir(exist_ok=True)
        order = {"task": task, "time_budget_s": job.time_budget(task)}
        if "parallel" in task:
            self.workers = [Torchrun(job.plan, self.device, files, order)]
        else:
            self._choose_worker(_worker_key(job.plan, task)).send(order)
        emit("start", task=task["name"])
        ending = self._follow(self.workers[0], files)
        if task["kind"] != "run" or "parallel" in task or ending.get("status") != "ok":
            self.workers[0].end()
        if files.is_done() or ending.get("status") == "ok":
            files.remove_checkpoint()
            self.last_run_s[_setup(task)] = ending.get("training_s", 0.0)
            job.finish(task, "ok")
        elif "cause" in ending:
            job.record_failure(files, ending["cause"], ending["message"])
        else:
            job.finish(task, "stopped")

    def _follow(self, child: Child, files: TaskFiles) -> Json:
        """Passes progress on, and returns how the task ended: a status, or a failure's cause and message."""
        task, is_run = files.task, files.task["kind"] == "run"
        patience = self.job.plan.settings.hang_timeout_s if is_run else task["timeoutS"]
        heard, give_up, training = time.monotonic(), math.inf, False
        while time.monotonic() < give_up:
            if self.job.seconds_left() <= 0 and give_up == math.inf:
                child.ask_to_stop()
                give_up = time.monotonic() + (CHECKPOINT_GRACE_S if training and not self.job.moved else 0)
            try:
                message = child.messages.get(timeout=0.1)
            except queue.Empty:
                if time.monotonic() - heard <= patience:
                    continue
                if not is_run:
                    return {"cause": "timeout", "message": f"Not done after {patience:g} s."}
                cure = "If it is only slow, raise `hangTimeoutS`."
                return {"cause": "hang", "message": f"No progress for {patience:g} s. {cure}"}
            if message is None:
                code, log = child.end(), files.log.relative_to(self.job.plan.folder)
                if self.job.seconds_left() <= 0 or -code in STOP_SIGNALS:
                    break
                return {"cause": "crash", "message": f"The worker {describe_exit(code)} See {log}."}
            if message["event"] == "ended":
                return child.first_cause(message) if isinstance(child, Torchrun) else message
            if message["event"] == "turn":  # waiting for another probe does not count against this one
                heard = math.inf if message["waiting"] else time.monotonic()
                continue
            heard, training = time.monotonic(), bool(message["step"])
            emit(message.pop("event"), task=task["name"], **message)
        return {"status": "stopped"}
