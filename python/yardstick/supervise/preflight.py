"""Checks that refuse a plan before any training, and the devices that it will run on."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from yardstick.errors import InputError
from yardstick.gpu import has_gpu, may_have_gpu
from yardstick.plan import Json, Plan, UserSource
from yardstick.records import replacing, to_json
from yardstick.sources import read_source
from yardstick.supervise.child import child_environment
from yardstick.supervise.events import emit


@dataclass(frozen=True)
class Device:
    name: str
    visible: str  # its value of CUDA_VISIBLE_DEVICES; empty for the CPU
    memory_bytes: int = 0
    nodes: int = 1  # of a Slurm job, each of which lends a run the same GPUs


class Checked:
    """What earlier rounds of the same launch found: asking torch and hashing shards take seconds."""

    def __init__(self, folder: Path) -> None:
        self.path, self.launch = folder / ".work" / "checked.json", os.environ.get("YARDSTICK_LAUNCH")
        found: Json = {}
        with suppress(OSError, ValueError, KeyError, TypeError):
            found = json.loads(self.path.read_bytes())[self.launch]
        self.is_repeat, self.machine = bool(found), found.get("machine")
        self.shards = set(found.get("shards", ()))

    def once(self, check: Callable[..., None], path: Path, *demands: object) -> None:
        state = path.stat() if path.exists() else None
        key = repr((path, demands, state and (state.st_size, state.st_ctime_ns)))
        if key not in self.shards:
            check(path, *demands)
            self.shards.add(key)

    def save(self, machine: Json | None) -> None:
        # A cluster's jobs may all save at once, and one then moves the other's file into place.
        with suppress(FileNotFoundError), replacing(self.path) as file:
            file.write(to_json({self.launch: {"machine": machine, "shards": [*self.shards]}}).encode())


def check_inputs(plan: Plan, tasks: list[Json], checked: Checked) -> None:
    tasks = [task for task in tasks if task["kind"] in ("run", "probe")]
    subjects = [plan.run(task) if task["kind"] == "run" else plan.probe(task) for task in tasks]
    parts = [part for each in subjects for part in (each.model, each.optimizer.source, each.transform)]
    for source in {(p.file, p.sha256): p for p in parts if isinstance(p, UserSource)}.values():
        read_source(source)
    if plan.kind.check:
        for note in plan.kind.load(plan.kind.check)(plan, tasks, checked):
            emit("note", message=note)


def ask_torch() -> Json | None:
    """What `yardstick.info` finds, in another process. None where there is plainly no GPU."""
    if not may_have_gpu():
        return None
    command = [sys.executable, "-m", "yardstick.info"]
    asked = subprocess.run(command, capture_output=True, text=True, env=child_environment(), check=False)
    if asked.returncode != 0:
        cause = asked.stderr.strip().rpartition("\n")[2]
        raise InputError(
            f"{sys.executable} cannot start torch ({cause}). Install requirements/base.txt into it."
        )
    return json.loads(asked.stdout.splitlines()[-1])


def choose_devices(
    machine: Json | None, tasks: list[Json], require_gpu: bool
) -> tuple[list[Device], list[str]]:
    """The devices, and notes for the user."""
    notes = []
    _check_precisions(tasks, machine["devices"] if machine else [])
    if machine is None or not machine["devices"]:
        if require_gpu or (machine and any(map(_is_gpu_work, tasks))):
            none = "This study needs a GPU, and none is visible. Ask for one, or check CUDA_VISIBLE_DEVICES."
            raise InputError(machine["fault"] if machine and machine["fault"] else none)
        if machine and machine["fault"] and has_gpu():
            notes.append(f"Training on the CPU. {machine['fault']}")
        return [Device("cpu", "")], notes
    if (fault := machine["compiler_fault"]) and any(gpu["bf16"] for gpu in machine["devices"]):
        if needy := next(filter(_needs_triton, tasks), None):
            raise InputError(f"{needy['name']} cannot run: {fault}")
        notes.append(f"Runs will fall back to eager mode, which is slower: {fault}")
    rocms_own = machine["rocm"] and os.environ.get("HIP_VISIBLE_DEVICES")
    visible = rocms_own or os.environ.get("CUDA_VISIBLE_DEVICES")
    labels = visible.split(",") if visible else map(str, range(len(machine["devices"])))
    gpus = zip(machine["devices"], labels, strict=False)
    return [Device(gpu["name"], label, gpu["memory_bytes"]) for gpu, label in gpus], notes


def _check_precisions(tasks: list[Json], gpus: list[Json]) -> None:
    for task in tasks:
        precision = task.get("recipe", task).get("precision", "fp32")
        if precision != "fp32" and not (gpus and all(gpu[precision] for gpu in gpus)):
            first = {"bf16": "Ampere", "fp8": "Ada or Hopper"}[precision]
            raise InputError(
                f"{task['name']} multiplies in {precision}, which takes a GPU from {first} on, and this "
                'machine has none. Run it on one, or remove "precision".'
            )


def _is_gpu_work(task: Json) -> bool:
    """A user's model may be of any size. It is not refused for AMD's device file, which many laptops have."""
    if task["kind"] != "run":
        return False
    return not task["model"].endswith("-tiny") if isinstance(task["model"], str) else has_gpu()


def _needs_triton(task: Json) -> bool:
    """Such an optimizer's step has no eager form on a GPU."""
    optimizer = task.get("optimizer", {})
    package = (optimizer.get("path") or optimizer.get("name", "")).partition(".")[0]
    ours = optimizer.get("kind") == "flash" or optimizer.get("algorithm") == "lion"
    return ours or package.startswith(("torchao", "flashoptim"))


def cpu_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
