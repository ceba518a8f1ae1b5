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

from yardstick.errors import describe_failure
from yardstick.plan import Json, Plan
from yardstick.records import TaskFiles
from yardstick.supervise.child import STOP_SIGNALS
from yardstick.supervise.events import PROGRESS_EVERY_S, emit
from yardstick.supervise.locks import DeviceTurn

if TYPE_CHECKING:
    from yardstick.parallel.ranks import Ranks
    from yardstick.train.trainer import Trainer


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
            record = self._train(order, files) if files.task["kind"] == "run" else self._probe(files.task)
            if record is not None and self.is_first:
                files.write_record(self.plan, "ok", record)
        except Exception as error:
            cause, message = describe_failure(error)
            try:
                traceback.print_exc()
            finally:
                self._emit("ended", status="failed", cause=cause, message=message)
        else:
            training_s = time.monotonic() - self.first_step_at
            self._emit("ended", status="ok" if record else "stopped", training_s=training_s)

    def _train(self, order: Json, files: TaskFiles) -> Json | None:
        _import_torch()
        from yardstick.info import own_device
        from yardstick.train.loop import Controls, train
        from yardstick.train.trainer import Trainer, graph_key, release_gpu

        plan, task = self.plan, files.task
        run = replace(plan.run(task), time_budget_s=order["time_budget_s"])
        workload = plan.kind.load(plan.kind.workload).open(plan, task)
        setup = graph_key(run), getattr(plan.corpus(task), "vocab", None), task.get("corpus")
        if self.setup != setup or not plan.kind.reuses_model:
            self.trainer = None
            release_gpu(keep_compiled=self.setup == setup)
            self.setup = setup
        self.trainer = self.trainer or Trainer(own_device(), _join(task))
        saving = files.checkpoint, plan.settings.checkpoint_every_s
        controls = Controls(files.csv, *saving, self._should_stop, self._report, diagnoses=True)
        return train(self.trainer, run, workload, controls)

    def _probe(self, task: Json) -> Json:
        place = f"{socket.gethostname()}-{os.environ['CUDA_VISIBLE_DEVICES'] or 'cpu'}".replace("/", "-")
        if "parallel" in task:  # its ranks must not wait for each other
            place = f"{task['name']}-{os.environ['RANK']}"
        lock = self.plan.folder / ".work" / "locks" / f"{place}.device"
        self.turn = DeviceTurn(lock, lambda waiting: self._emit("turn", waiting=waiting))
        self.turn.share()  # before the imports, which would slow another probe's timed steps
        _import_torch()
        from yardstick.flashoptim.split_error import measure_split_error
        from yardstick.info import own_device
        from yardstick.probes.memory import measure_subject

        if task["kind"] == "split-error":
            self.turn.take()
            return measure_split_error(own_device())
        open_subject, ranks = self.plan.kind.load(self.plan.kind.probe), _join(task)
        return measure_subject(open_subject(self.plan, task, own_device()), self.turn, ranks)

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


def _join(task: Json) -> "Ranks":
    """A task with `parallel` is started by torchrun."""
    from yardstick.parallel.ranks import ALONE

    if "parallel" not in task:
        return ALONE
    from yardstick.parallel.distributed import join_ranks

    return join_ranks(task["parallel"])


def _obey_signals() -> None:
    """A process that a user's code forks must end when that code tells it to."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_DFL)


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
