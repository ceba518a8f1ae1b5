"""Tokens per second by the wall clock, for our trainer and for a baseline script."""

import os
import subprocess
import sys
import time
from contextlib import redirect_stdout
from dataclasses import replace
from io import StringIO
from pathlib import Path

import numpy as np

from yardstick.errors import InputError
from yardstick.info import default_device
from yardstick.optim.arms import ARMS
from yardstick.plan import Json, OptimizerSpec, Recipe, Run
from yardstick.supervise.child import child_environment
from yardstick.train.loop import Controls, train
from yardstick.train.trainer import Trainer
from yardstick.workloads.pretraining.models.build import SIZES
from yardstick.workloads.pretraining.models.llama import LlamaConfig
from yardstick.workloads.pretraining.workload import Pretraining

SPECS = ARMS | {"muon": OptimizerSpec("named", name="muon")}


def flops_per_token(size: str, context: int) -> int:
    """Matrix products of the forward and backward pass; attention counts its causal half only."""
    config = SIZES[size]
    mlp = 3 * config.hidden if isinstance(config, LlamaConfig) else 8 * config.width
    matrices = (config.layers * (4 * config.width + mlp) + config.vocab) * config.width
    return 6 * matrices + 6 * config.layers * config.width * context


def _steady_speed(csv: Path, step_tokens: int) -> float:
    """Over the last three quarters of the steps, with everything that the CPU does between them."""
    elapsed = np.loadtxt(csv, delimiter=",", skiprows=1, usecols=1)
    first = len(elapsed) // 4
    return float((len(elapsed) - 1 - first) * step_tokens / (elapsed[-1] - elapsed[first]))


def measure_trainer(arm: str, size: str, recipe: Recipe, corpus: Pretraining, folder: Path) -> Json:
    """One run, then the first step of the next seed on the same trainer."""
    trainer, run = Trainer(default_device()), Run(arm, size, SPECS[arm], recipe, 0, 0)
    moments: list[float] = []
    controls = Controls(folder / "run.csv", on_progress=lambda *_: moments.append(time.monotonic()))
    with redirect_stdout(StringIO()):
        begun = time.monotonic()
        record = train(trainer, run, corpus, controls)
        speed = _steady_speed(controls.csv, recipe.step_tokens)
        train(
            trainer,
            replace(run, init_seed=1, data_seed=1),
            corpus,
            replace(controls, should_stop=lambda: True),
        )
    assert record is not None
    return {
        "tokens_per_s": speed,
        "start_s": moments[0] - begun,
        "between_runs_s": moments[-1] - moments[-2],
        "peak_bytes": record["peak_bytes"],
        "engine": record["engine"],
    }


def measure_baseline(script: Path, arm: str, size: str, recipe: Recipe, shard: Path, folder: Path) -> Json:
    flags = {
        **{"arm": arm, "size": size, "batch": recipe.batch, "ctx": recipe.context, "max-steps": recipe.steps},
        **{"train-shard": shard, "val-shard": shard, "time-budget-s": 600, "out": folder / "baseline"},
    }
    environment = child_environment()
    environment["PYTHONPATH"] += os.pathsep + str(Path(__file__).with_name("adapter"))
    command = [sys.executable, str(script), *(f"--{flag}={value}" for flag, value in flags.items())]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise InputError(f"{script} failed. It must take gpt2_train.py's flags.\n{done.stderr[-2000:]}")
    csv = folder / "baseline.csv"
    start_s = float(np.loadtxt(csv, delimiter=",", skiprows=1, usecols=1)[0])
    return {"tokens_per_s": _steady_speed(csv, recipe.step_tokens), "start_s": start_s}
