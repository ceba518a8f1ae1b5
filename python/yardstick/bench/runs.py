"""Whole runs of the `gpu` preset's recipe, started as a study starts them."""

import hashlib
import json
import shutil
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

from yardstick.kinds import KINDS
from yardstick.plan import FORMAT, Json
from yardstick.supervise.child import child_environment
from yardstick.workloads.pretraining.shards import GPT2_VOCAB, open_shard

SEEDS = 5
RECIPE = {
    **{"steps": 1500, "batch": 8, "context": 1024, "lr": 6e-4, "warmup": 300},
    **{"schedule": "linear", "decayShare": 0.4, "evalEvery": 150, "evalBatches": 30},
}
USERS_MUON = Path(__file__).with_name("users_muon.py")
PACKAGED = {"args": {}, "weights": "fp32", "requires": []}
OPTIMIZERS: dict[str, Json] = {
    "ref": {"kind": "reference", "algorithm": "adamw"},
    "flash": {"kind": "flash", "weights": "split24", "momentum": "companded", "variance": "companded"},
    "bitsandbytes": {"kind": "import", "path": "bitsandbytes.optim.AdamW8bit", **PACKAGED},
    "torchao": {"kind": "import", "path": "torchao.optim.AdamW8bit", **PACKAGED},
    "users_muon": {"kind": "file", "file": USERS_MUON.name, "factory": "make", **PACKAGED},
}


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_plan(arm: str, size: str, shard: Path, folder: Path) -> Path:
    """One whole run, then the next seed with no time beyond its first step."""
    optimizer = OPTIMIZERS[arm]
    if optimizer["kind"] == "file":
        optimizer = optimizer | {"sha256": _sha256(Path(shutil.copy(USERS_MUON, folder)))}
    tasks = [
        {
            **{"kind": "run", "id": f"{arm}_s{seed}", "name": f"{arm}_s{seed}", "arm": arm, "role": "seed"},
            **{"initSeed": seed, "dataSeed": seed, "repeat": 0, "timeBudgetS": budget},
            **{"model": size, "optimizer": optimizer, "recipe": RECIPE},
        }
        for seed, budget in enumerate([None, 1e-3])
    ]
    tokens = {"path": str(shard.resolve()), "sha256": _sha256(shard), "tokens": len(open_shard(shard))}
    plan = {
        **{"format": FORMAT, "numerics": KINDS["pretraining"].numerics, "tasks": tasks, "jobBudget": None},
        **{"checkpointEveryS": 600, "hangTimeoutS": 600},
        "corpus": {"vocab": GPT2_VOCAB, "train": [tokens], "val": tokens},
    }
    (folder / "plan.json").write_text(json.dumps(plan))
    return folder / "plan.json"


def measure_runs(arm: str, size: str, shard: Path, folder: Path) -> Json:
    """`seed_s` runs from one seed's first step to the next's. Five seeds take five of those and the start."""
    if not find_spec(package := OPTIMIZERS[arm].get("path", "torch").split(".")[0]):
        return {"failed": f"{package} is not installed"}
    command = [sys.executable, "-m", "yardstick", str(write_plan(arm, size, shard, folder)), "--workers=1"]
    first_steps: dict[str, float] = {}
    started = 0.0
    with subprocess.Popen(command, env=child_environment(), stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout is not None
        for event in map(json.loads, process.stdout):
            if event["event"] == "start":
                started = started or time.monotonic()
            elif event["event"] == "progress":
                first_steps.setdefault(event["task"], time.monotonic())
    path = folder / "runs" / f"{arm}_s0.json"
    record = json.loads(path.read_text()) if path.exists() else {}
    if process.returncode or len(first_steps) < 2:
        return {"failed": record.get("message", f"the study ended with exit code {process.returncode}")}
    first, second = first_steps.values()
    return {
        "tokens_per_s": record["tokens_per_s"],
        "whole_run_tokens_per_s": record["tokens"] / (second - first),
        "start_s": first - started,
        "seed_s": second - first,
        "five_seeds_s": first - started + SEEDS * (second - first),
        "peak_bytes": record["peak_bytes"],
        "engine": record["engine"],
    }
