"""Tokens per second by the wall clock, for our trainer and for a baseline script."""

import os
import subprocess
import sys
from contextlib import redirect_stdout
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


def _speeds(csv: Path, step_tokens: int) -> Json:
    """Over the last three quarters of the steps, with everything that the CPU does between them."""
    elapsed = np.loadtxt(csv, delimiter=",", skiprows=1, usecols=1).tolist()
    steady = elapsed[len(elapsed) // 4 :]
    return {"tokens_per_s": (len(steady) - 1) * step_tokens / (steady[-1] - steady[0]), "start_s": elapsed[0]}


def measure_trainer(arm: str, size: str, recipe: Recipe, corpus: Pretraining, folder: Path) -> Json:
    run, csv = Run(arm, size, SPECS[arm], recipe, 0, 0), folder / "run.csv"
    with redirect_stdout(StringIO()):
        record = train(Trainer(default_device()), run, corpus, Controls(csv)) or {}
    return _speeds(csv, recipe.step_tokens) | {key: record[key] for key in ("peak_bytes", "engine")}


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
    return _speeds(folder / "baseline.csv", recipe.step_tokens)
