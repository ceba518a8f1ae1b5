"""A worker process: takes tasks on standard input, one a line, and answers with event lines."""

import gc
import importlib
import json
import os
import signal
import socket
import sys
import time
import traceback
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from yardstick.errors import InputError, describe_failure
from yardstick.plan import Json, Plan
from yardstick.records import TaskFiles
from yardstick.supervise.child import STOP_SIGNALS
from yardstick.supervise.events import PROGRESS_EVERY_S, emit
from yardstick.supervise.locks import DeviceTurn

if TYPE_CHECKING:
    import torch

    from yardstick.parallel.ranks import Ranks
    from yardstick.train.trainer import Trainer
    from yardstick.train.workload import Workload


class Worker:
    """Imports torch only once a task's log is open, so that a failed import is that task's recorded cause."""

    is_first = True  # of a run's ranks: the one that writes its files

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.channel = os.dup(1)
        self.stopping = False
        self.trainer: Trainer | None = None
        self.setup: object = None
        self.reported_at = self.first_step_at = 0.0
        for number in STOP_SIGNALS:
            signal.signal(number, lambda *_: setattr(self, "stopping", True))
        os.register_at_fork(after_in_child=_obey_signals)

    def serve(self, order: Json) -> None:
        files = TaskFiles(self.plan.folder, order["task"])
        self.first_step_at = 0.0
        try:
            self._send_output_to(files.log)
            record = self._train(order, files) if files.task["kind"] == "run" else self._probe(order)
            if record is not None and self.is_first:
                files.write_record(self.plan, "ok", record)
        except Exception as error:
            cause, message = describe_failure(error)
            try:
                traceback.print_exc()
            finally:
                self._emit("ended", status="failed", cause=cause, message=message)
        else:
            self._emit(
                "ended",
                status="ok" if record else "stopped",
                training_s=time.monotonic() - self.first_step_at,
            )

    def _train(self, order: Json, files: TaskFiles) -> Json | None:
        _import_torch()
        from yardstick.train.loop import Controls, train
        from yardstick.train.trainer import Trainer, graph_key, release_gpu

        run = replace(self.plan.run(files.task), time_budget_s=order["time_budget_s"])
        workload = open_workload(self.plan, files.task)
        setup = graph_key(run), getattr(self.plan.corpus(files.task), "vocab", None), files.task.get("corpus")
        if self.setup != setup or not self.plan.kind.reuses_model:
            self.trainer = None
            release_gpu(keep_compiled=self.setup == setup)
            self.setup = setup
        self.trainer = self.trainer or Trainer(own_device(), self._join(files.task))
        every = self.plan.settings.checkpoint_every_s
        controls = Controls(
            files.csv, files.checkpoint, every, self._should_stop, self._report, diagnoses=True
        )
        return train(self.trainer, run, workload, controls)

    def _probe(self, order: Json) -> Json:
        place = f"{socket.gethostname()}-{os.environ['CUDA_VISIBLE_DEVICES'] or 'cpu'}".replace("/", "-")
        if "parallel" in order["task"]:  # its ranks must not wait for each other
            place = f"{order['task']['name']}-{os.environ['RANK']}"
        lock = self.plan.folder / ".work" / "locks" / f"{place}.device"
        self.turn = DeviceTurn(lock, lambda waiting: self._emit("turn", waiting=waiting))
        self.turn.share()  # before the imports, which would slow another probe's timed steps
        _import_torch()
        from yardstick.flashoptim.split_error import measure_split_error
        from yardstick.probes.memory import measure_subject

        if order["task"]["kind"] == "split-error":
            self.turn.take()
            return measure_split_error(own_device())
        kind, ranks = self.plan.kind, self._join(order["task"])
        return measure_subject(
            kind.load(kind.probe)(self.plan, order["task"], own_device()), self.turn, ranks
        )

    def _join(self, task: Json) -> "Ranks":
        from yardstick.parallel.ranks import ALONE

        return ALONE

    def _should_stop(self) -> bool:
        return self.stopping

    def _send_output_to(self, log: Path) -> None:
        with log.open("ab") as file:
            os.dup2(file.fileno(), 1)
            os.dup2(file.fileno(), 2)

    def _report(self, step: int, loss: float, tokens_per_s: float | None) -> None:
        now = time.monotonic()
        self.first_step_at = self.first_step_at or now
        if now - self.reported_at >= PROGRESS_EVERY_S:
            self.reported_at = now
            self._emit("progress", step=step, loss=loss, tokens_per_s=tokens_per_s)

    def _emit(self, event: str, **fields: object) -> None:
        emit(event, descriptor=self.channel, **fields)


def open_workload(plan: Plan, task: Json) -> "Workload":
    return plan.kind.load(plan.kind.workload).open(plan, task)


def _obey_signals() -> None:
    """A process that a user's code forks must end when that code tells it to."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_DFL)


def own_device() -> "torch.device":
    import torch

    from yardstick.info import default_device

    device = default_device()
    if device.type == "cpu":
        if label := os.environ.get("CUDA_VISIBLE_DEVICES"):
            raise InputError(
                f"torch can no longer use GPU {label}. Check `nvidia-smi`, then run the study again."
            )
        torch.set_num_threads(1)  # sums then come out the same on any number of cores
    return device


@cache
def _import_torch() -> None:
    """With the garbage collector paused, which saves a third of the time. Every optimizer imports dynamo."""
    gc.disable()
    try:
        importlib.import_module("torch._dynamo")
    finally:
        gc.freeze()
        gc.enable()


def _import_ahead(plan: Plan) -> None:
    """No CUDA context yet. An import that fails does so again under its task, which records the cause."""
    with suppress(Exception):
        _import_torch()
        plan.kind.load(plan.kind.workload)
        for module in ("yardstick.train.loop", *plan.kind.imports):
            importlib.import_module(module)
        importlib.import_module("triton.runtime.cache").triton_key()  # hashes Triton, once a process


def main() -> None:
    with open(os.dup(0), "rb") as orders, open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)  # a user's code must not read the orders
        worker = Worker(Plan(Path(sys.argv[1]), json.loads(orders.readline())))
        if "--spare" in sys.argv[2:]:
            _import_ahead(worker.plan)
        for line in orders:
            worker.serve(json.loads(line))


if __name__ == "__main__":
    main()
