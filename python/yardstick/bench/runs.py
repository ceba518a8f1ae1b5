"""Speeds by the wall clock, of runs that are started as a study starts them, and of a baseline script."""

import json
import os
import subprocess
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from yardstick.errors import InputError
from yardstick.kinds import KINDS
from yardstick.plan import FORMAT, Json
from yardstick.sources import sha256_of
from yardstick.supervise.child import child_environment
from yardstick.workloads.pretraining.models.build import SIZES
from yardstick.workloads.pretraining.models.llama import LlamaConfig
from yardstick.workloads.pretraining.shards import GPT2_VOCAB, open_shard

CONTEXT, SEEDS = 1024, 5
USERS_MUON = Path(__file__).with_name("users_muon.py")
OWN_FILE = {"file": str(USERS_MUON), "sha256": sha256_of(USERS_MUON), "factory": "make", "args": {}}
OPTIMIZERS: dict[str, Json] = {
    "ref": {"kind": "reference"},
    "flash": {"kind": "flash", "weights": "split24", "momentum": "companded", "variance": "companded"},
    "muon": {"kind": "named", "name": "muon"},
    "bitsandbytes": {"kind": "import", "path": "bitsandbytes.optim.AdamW8bit"},
    "torchao": {"kind": "import", "path": "torchao.optim.AdamW8bit"},
    "users_muon": {"kind": "file", **OWN_FILE},
}
STEADY = (  # arm, model (None for `--size`), batch, context and mode
    ("flash", None, 8, CONTEXT, "deterministic"),
    ("flash", None, 8, CONTEXT, "free"),
    ("ref", None, 8, CONTEXT, "deterministic"),
    ("ref", None, 8, CONTEXT, "free"),
    ("flash", None, 64, CONTEXT, "deterministic"),
    ("flash", None, 64, CONTEXT, "free"),
    ("muon", None, 8, CONTEXT, "deterministic"),
    ("flash", "gpt-30m", 256, 128, "deterministic"),
    ("flash", "llama-124m", 8, CONTEXT, "deterministic"),
)
RECIPE: Json = {"steps": 1500, "batch": 8, "context": CONTEXT, "lr": 6e-4, "warmup": 300}
PRESET = RECIPE | {"schedule": "linear", "decayShare": 0.4, "evalEvery": 150, "evalBatches": 30}  # `gpu`


def _task(name: str, arm: str, size: str, recipe: Json, seed: int = 0) -> Json:
    setup = {"arm": arm, "model": size, "optimizer": OPTIMIZERS[arm], "recipe": recipe}
    return {"kind": "run", "id": name, "name": name, "initSeed": seed, "dataSeed": seed, **setup}


def _run_study(tasks: list[Json], shard: Path, folder: Path) -> Iterator[Json]:
    """Each record as it is written, with the time from the study's start to its `first_step_s`."""
    tokens = {"path": str(shard.resolve()), "sha256": sha256_of(shard), "tokens": len(open_shard(shard))}
    plan = {"format": FORMAT, "workload": "pretraining", "numerics": KINDS["pretraining"].numerics}
    plan |= {"corpus": {"vocab": GPT2_VOCAB, "train": [tokens], "val": tokens}, "tasks": tasks}
    plan |= {"checkpointEveryS": 600, "hangTimeoutS": 600, "jobBudget": None}
    (folder / "plan.json").write_text(json.dumps(plan))
    command = [sys.executable, "-m", "yardstick", str(folder / "plan.json"), "--workers=1"]
    first: dict[object, float] = {}  # when each kind of event came for each task
    with subprocess.Popen(command, env=child_environment(), stdout=subprocess.PIPE) as process:
        for event in map(json.loads, process.stdout or ()):
            kind, name = event["event"], event.get("task")
            now = first.setdefault((kind, name), time.monotonic())
            if kind == "refused":
                raise InputError(event["message"])
            if kind == "done":
                first_step_s = first.get(("progress", name), now) - first["start", tasks[0]["name"]]
                yield json.loads((folder / f"runs/{name}.json").read_text()) | {"first_step_s": first_step_s}


def _steady_speed(csv: Path, case: Json, flops: float) -> Json:
    """Over the last three quarters of the steps, with everything that the CPU does between them.

    The share counts the matrix products of both passes, with the causal half of attention.
    """
    elapsed = np.loadtxt(csv, delimiter=",", skiprows=1, usecols=1).tolist()
    steady, config, context = elapsed[len(elapsed) // 4 :], SIZES[case["size"]], case["context"]
    speed = (len(steady) - 1) * case["batch"] * context / (steady[-1] - steady[0])
    mlp = 3 * config.hidden if isinstance(config, LlamaConfig) else 8 * config.width
    per_token = 6 * (config.layers * (4 * config.width + mlp + context) + config.vocab) * config.width
    return {"tokens_per_s": speed, "start_s": elapsed[0], "share_of_matrix_rate": speed * per_token / flops}


def measure_steady_speeds(given: Namespace, shard: Path, flops: float, folder: Path) -> Iterator[Json]:
    tasks, cases = [], {}
    for index, (arm, size, batch, context, mode) in enumerate(STEADY):
        name, size, step_tokens = str(index), size or given.size, batch * context
        cases[name] = {"arm": arm, "size": size, "batch": batch, "context": context, "mode": mode}
        recipe = RECIPE | {"batch": batch, "context": context, "deterministic": mode != "free"}
        recipe["steps"] = max(given.sequences * CONTEXT // step_tokens, 8)
        tasks.append(_task(name, arm, size, recipe | {"evalBatches": 240 * CONTEXT // step_tokens}))
    for record in _run_study(tasks, shard, folder):
        case = cases[record["id"]]
        if record["status"] == "ok":
            speed = _steady_speed(folder / f"runs/{record['id']}.csv", case, flops)
            yield case | speed | {key: record[key] for key in ("peak_bytes", "engine")}
        else:
            yield case | {"failed": record["message"]}


def measure_baseline(given: Namespace, shard: Path, flops: float, folder: Path) -> Iterator[Json]:
    environment, script = child_environment(), given.baseline
    environment["PYTHONPATH"] += os.pathsep + str(Path(__file__).with_name("adapter"))
    flags = {"size": given.size, "batch": 8, "ctx": CONTEXT, "max-steps": max(given.sequences // 8, 8)}
    flags |= {"train-shard": shard, "val-shard": shard, "time-budget-s": 600, "out": folder / "baseline"}
    for arm in ("flash", "ref"):
        command = [sys.executable, script, f"--arm={arm}", *(f"--{k}={v}" for k, v in flags.items())]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise InputError(f"{script} failed. It must take gpt2_train.py's flags.\n{done.stderr[-2000:]}")
        case = {"arm": arm, "size": given.size, "batch": 8, "context": CONTEXT, "mode": "baseline"}
        yield case | _steady_speed(folder / "baseline.csv", case, flops)


def measure_whole_runs(size: str, shard: Path, folder: Path) -> Iterator[Json]:
    """`seed_s` runs from one seed's first step to the next's. Five seeds take five of those and the start."""
    totals: dict[str, float] = {}
    for arm in ("ref", "flash", "bitsandbytes", "torchao", "users_muon"):
        tasks = [_task(f"{arm}_s{seed}", arm, size, PRESET, seed) for seed in range(2)]
        tasks[1]["timeBudgetS"] = 1e-3  # no time beyond its first step
        whole, following = _run_study(tasks, shard, folder)
        if message := whole.get("message") or following.get("message"):
            yield {"whole_runs": arm, "failed": message}
            continue
        start_s, seed_s = whole["first_step_s"], following["first_step_s"] - whole["first_step_s"]
        totals[arm] = start_s + SEEDS * seed_s
        yield {
            "whole_runs": arm,
            **{key: whole[key] for key in ("tokens_per_s", "peak_bytes", "engine")},
            "whole_run_tokens_per_s": whole["tokens"] / seed_s,
            "start_s": start_s,
            "seed_s": seed_s,
            "five_seeds_s": totals[arm],
            "times_ref": totals[arm] / totals["ref"] if "ref" in totals else None,
        }
