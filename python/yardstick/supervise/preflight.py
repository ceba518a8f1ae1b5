"""Checks that refuse a plan before any training, and the devices that it will run on."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from yardstick.errors import InputError
from yardstick.plan import Json, Plan, UserSource
from yardstick.sources import read_source
from yardstick.supervise.child import child_environment
from yardstick.workloads.pretraining.shards import GPT2_VOCAB, check_shard


@dataclass(frozen=True)
class Device:
    name: str
    visible: str  # its value of CUDA_VISIBLE_DEVICES; empty for the CPU
    memory_bytes: int = 0


def check_inputs(plan: Plan, tasks: list[Json]) -> None:
    runs = [plan.run(task) for task in tasks if task["kind"] == "run"]
    probes = [plan.probe(task) for task in tasks if task["kind"] == "probe"]
    for model, optimizer in [(r.model, r.optimizer) for r in runs] + [(p.model, p.optimizer) for p in probes]:
        for source in (model, optimizer.source):
            if isinstance(source, UserSource):
                read_source(source)
    if not runs:
        return
    corpus = plan.raw["corpus"]
    if corpus is None:
        raise InputError(f"{plan.path} has runs but no corpus. Write it again with `yardstick export`.")
    fixed_vocab = any(isinstance(run.model, str) and run.model != "gpt-tiny" for run in runs)
    vocab = min(corpus["vocab"], GPT2_VOCAB) if fixed_vocab else corpus["vocab"]
    context = max(run.recipe.context for run in runs)
    with ThreadPoolExecutor(8) as threads:
        shards = [*corpus["train"], corpus["val"]]
        list(threads.map(lambda s: check_shard(plan.folder / s["path"], vocab, context, s["sha256"]), shards))


def find_devices() -> list[Device]:
    """Asks torch, in another process, unless there is plainly no GPU."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible == "" or not any(map(os.path.exists, ("/dev/nvidiactl", "/dev/dxg"))):
        return [Device("cpu", "")]
    command = [sys.executable, "-m", "yardstick.info"]
    asked = subprocess.run(command, capture_output=True, text=True, env=child_environment(), check=False)
    if asked.returncode != 0:
        cause = asked.stderr.strip().rpartition("\n")[2]
        raise InputError(
            f"{sys.executable} cannot start torch ({cause}). Install requirements/base.txt into it."
        )
    cards = json.loads(asked.stdout.splitlines()[-1])["devices"]
    labels = visible.split(",") if visible else [str(index) for index in range(len(cards))]
    found = [
        Device(card["name"], label, card["memory_bytes"]) for card, label in zip(cards, labels, strict=False)
    ]
    return found or [Device("cpu", "")]


def cpu_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
