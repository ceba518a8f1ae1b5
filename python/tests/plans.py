"""Small corpora and plans, and real `python -m yardstick` processes."""

import hashlib
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from yardstick import info
from yardstick.kinds import KINDS
from yardstick.parallel.ranks import ALONE
from yardstick.plan import FORMAT
from yardstick.probes.memory import measure_subject
from yardstick.train.loop import Controls, train
from yardstick.train.trainer import Trainer
from yardstick.workloads.pretraining.probe import random_subject
from yardstick.workloads.pretraining.shards import MAGIC
from yardstick.workloads.pretraining.workload import Pretraining

ROOT = Path(__file__).parents[1]
VOCAB = 128
NUMERICS = {name: kind.numerics for name, kind in KINDS.items()}

REF = {"kind": "reference", "algorithm": "adamw"}
FLASH = {
    **{"kind": "flash", "algorithm": "adamw", "implementation": "auto", "weights": "split24"},
    **{"momentum": "companded", "variance": "companded", "scales": "fp16", "gradientRelease": False},
}


def learnable_tokens(count, seed):
    """Each token is a little more than the one before it."""
    return (np.random.RandomState(seed).randint(1, 4, count).cumsum() % VOCAB).astype(np.uint16)


def small_corpus():
    return Pretraining([learnable_tokens(40_000, 0)], learnable_tokens(10_000, 1), VOCAB)


def run_to_end(run, folder, trainer=None, **controls):
    """The record, and the losses in the CSV."""
    trainer = trainer or Trainer(info.default_device())
    result = train(trainer, run, small_corpus(), Controls(folder / "run.csv", diagnoses=True, **controls))
    return result, [float(line.split(",")[2]) for line in (folder / "run.csv").read_text().splitlines()[1:]]


def probe_memory(probe, vocab, device, turn, ranks=ALONE):
    return measure_subject(random_subject(probe, vocab, device), turn, ranks)


def write_shard(path, tokens, magic=MAGIC, version=1):
    header = np.zeros(256, dtype="<i4")
    header[:3] = magic, version, len(tokens)
    path.write_bytes(header.tobytes() + np.asarray(tokens, dtype="<u2").tobytes())
    return {"path": path.name, "sha256": hashlib.sha256(path.read_bytes()).hexdigest(), "tokens": len(tokens)}


def user_source(folder, name, code, factory="make"):
    (folder / name).write_text(code)
    return {"file": name, "sha256": hashlib.sha256(code.encode()).hexdigest(), "factory": factory, "args": {}}


def user_optimizer(folder, name, code):
    return {"kind": "file", "weights": "fp32", "requires": [], **user_source(folder, name, code)}


def run_task(name, optimizer=REF, seed=0, model="gpt-tiny", budget=None, **recipe):
    return {
        **{"kind": "run", "id": name, "name": name, "arm": name, "role": "seed", "repeat": 0},
        **{"initSeed": seed, "dataSeed": seed, "model": model, "optimizer": optimizer, "timeBudgetS": budget},
        "recipe": {
            "steps": 6,
            "batch": 2,
            "context": 16,
            "lr": 3e-3,
            "warmup": 2,
            "evalBatches": 2,
            **recipe,
        },
    }


def probe_task(name, optimizer=REF, timeout=300):
    return {
        **{"kind": "probe", "id": name, "name": name, "variant": name, "model": "gpt-tiny"},
        **{
            "optimizer": optimizer,
            "batch": 2,
            "context": 16,
            "fullPrecisionHead": False,
            "timeoutS": timeout,
        },
    }


def write_plan(folder, tasks, **settings):
    corpus = small_corpus()
    shards = {"train": [write_shard(folder / "train.bin", corpus.train[0])]}
    plan = {
        **{"format": FORMAT, "numerics": NUMERICS["pretraining"], "tasks": tasks, "jobBudget": None},
        **{"checkpointEveryS": 600, "hangTimeoutS": 300, **settings},
        "corpus": {"vocab": VOCAB, "val": write_shard(folder / "val.bin", corpus.val), **shards},
    }
    (folder / "plan.json").write_text(json.dumps(plan))
    return folder / "plan.json"


def start(plan, *flags, **options):
    command = [sys.executable, "-m", "yardstick", str(plan), *flags]
    return subprocess.Popen(
        command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **options
    )


def finish(process):
    with process:
        events = [json.loads(line) for line in process.stdout]
    return process.returncode, events


def endings(events):
    return {event["task"]: event["status"] for event in events if event["event"] == "done"}


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def comes_true(condition):
    give_up = time.monotonic() + 60
    while not condition() and time.monotonic() < give_up:
        time.sleep(0.02)
    return condition()


def all_end(pids):
    return comes_true(lambda: not any(map(is_running, pids)))


def record(folder, name, kind="runs"):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads((folder / kind / f"{name}.json").read_text(), parse_constant=refuse)
