"""Checks that refuse a plan before any training, and the devices that it will run on."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from yardstick.errors import InputError
from yardstick.plan import REWRITE, Json, Plan, Run, Shard, UserSource
from yardstick.sources import read_source
from yardstick.supervise.child import child_environment
from yardstick.workloads.pretraining.shards import GPT2_VOCAB, check_shard


@dataclass(frozen=True)
class Device:
    name: str
    visible: str  # its value of CUDA_VISIBLE_DEVICES; empty for the CPU
    memory_bytes: int = 0


def check_inputs(plan: Plan, tasks: list[Json]) -> None:
    sources: dict[object, UserSource] = {}
    demands: dict[Shard, tuple[int, int]] = {}  # the smallest vocabulary and longest context of its runs
    for task in (task for task in tasks if task["kind"] in ("run", "probe")):
        subject = plan.run(task) if task["kind"] == "run" else plan.probe(task)
        for source in (subject.model, subject.optimizer.source):
            if isinstance(source, UserSource):
                sources[source.file, source.sha256] = source
        corpus = plan.corpus(task)
        if not isinstance(subject, Run):
            continue
        if corpus is None:
            raise InputError(f"{plan.path} has no corpus for {task['name']}. {REWRITE}")
        fixed_vocab = isinstance(subject.model, str) and not subject.model.endswith("-tiny")
        vocab = min(corpus.vocab, GPT2_VOCAB) if fixed_vocab else corpus.vocab
        for shard in (*corpus.train, corpus.val):
            smallest, longest = demands.get(shard, (vocab, 0))
            demands[shard] = (
                min(smallest, vocab),
                max(longest, ((shard is corpus.val and subject.validation) or subject.recipe).context),
            )
    for source in sources.values():
        read_source(source)
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda shard: check_shard(shard.path, *demands[shard], shard.sha256), demands))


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
