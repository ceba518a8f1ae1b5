"""`torchrun tests/ranks.py PLAN...` does each task, and a run twice: whole, then stopped and resumed."""

import json
import os
import sys
import traceback
from itertools import count
from pathlib import Path

from plans import probe_memory

from yardstick.errors import InputError
from yardstick.info import own_device
from yardstick.parallel.ranks import ALONE
from yardstick.plan import Plan
from yardstick.supervise.locks import DeviceTurn
from yardstick.train.loop import Controls, train
from yardstick.train.trainer import Trainer, release_gpu


def train_task(plan, task, ranks=ALONE, **controls):
    """The record, with the losses. None if it stopped."""
    run, csv = plan.run(task), plan.folder / f"{task['name']}.csv"
    release_gpu()
    workload = plan.kind.load(plan.kind.workload).open(plan, task)
    record = train(Trainer(own_device(), ranks), run, workload, Controls(csv, diagnoses=True, **controls))
    rows = ranks.broadcast(csv.read_text().split()[1:] if ranks.rank == 0 else None)
    return record and record | {"losses": [float(row.split(",")[2]) for row in rows]}


def do_task(plan, task, join):
    if task["kind"] == "probe":
        turn = DeviceTurn(plan.folder / f"{os.environ['RANK']}.lock")
        return probe_memory(plan.probe(task), None, own_device(), turn, join())
    whole, checkpoint, bursts = train_task(plan, task, join()), plan.folder / f"{task['name']}.pt", count(1)
    ranks = join()
    is_last = ranks.rank == ranks.size - 1  # the only one that is told to stop
    stop = {"checkpoint": checkpoint, "should_stop": lambda: is_last and next(bursts) == 1}
    assert train_task(plan, task, ranks, **stop) is None and ranks.broadcast(checkpoint.exists())
    return whole | {"resumed": train_task(plan, task, join(), checkpoint=checkpoint)}


def main():
    from yardstick.parallel.distributed import join_ranks

    for plan in (Plan(Path(path)) for path in sys.argv[1:]):
        for task in plan.tasks:
            try:
                found = do_task(plan, task, lambda task=task: join_ranks(task["parallel"]))
            except Exception as error:
                if not isinstance(error, InputError) and os.environ["WORLD_SIZE"] != "1":
                    raise  # the other ranks may be waiting for this one
                traceback.print_exc()
                found = {"error": str(error)}
            (plan.folder / f"{task['name']}.{os.environ['RANK']}.json").write_text(json.dumps(found))


if __name__ == "__main__":
    main()
    os._exit(0)
