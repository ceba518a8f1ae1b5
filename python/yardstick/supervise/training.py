"""Probes and runs of our own trainer, spread over the machine's devices."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from yardstick.errors import InputError
from yardstick.plan import Json
from yardstick.supervise.events import emit
from yardstick.supervise.job import Job
from yardstick.supervise.lane import Lane
from yardstick.supervise.preflight import Checked, Device, ask_torch, check_inputs, choose_devices, cpu_count

WAITING_PROBE_BYTES = 8 << 30  # of a GPU's memory, for each probe that may be warming up on it


def group_devices(devices: list[Device], task: Json, nodes: int) -> list[Device]:
    """The places for a task with `gpus`, on as few nodes as hold them. On CPUs, each is a process."""
    gpus, first = task["gpus"], devices[0]
    spans = [span for span in range(1, nodes + 1) if gpus % span == 0]
    if not first.visible:
        return [replace(first, nodes=spans[-1])] * (max(min(cpu_count(), 8) // gpus, 1) if nodes == 1 else 1)
    span = next((span for span in spans if gpus // span <= len(devices)), None)
    if span is None:
        has = f"its {nodes} nodes of {len(devices)} cannot share them evenly" if nodes > 1 else None
        raise InputError(
            f"{task['name']} takes {gpus} GPUs, and {has or f'this machine shows {len(devices)}'}. "
            'Lower "gpus", or run it where there are more.'
        )
    if span > 1:  # srun shows each node its own
        return [replace(first, visible=",".join(each.visible for each in devices), nodes=span)]
    groups = (devices[start : start + gpus] for start in range(0, len(devices) - gpus + 1, gpus))
    return [replace(group[0], visible=",".join(each.visible for each in group)) for group in groups]


def run_training(job: Job, tasks: list[Json], workers: int | None, require_gpu: bool) -> None:
    checked = Checked(job.plan.folder)
    with ThreadPoolExecutor(1) as background:
        machine = background.submit(lambda: checked.machine if checked.is_repeat else ask_torch())
        check_inputs(job.plan, tasks, checked)
    devices, notes = choose_devices(machine.result(), tasks, require_gpu)
    shared = [task for task in tasks if "parallel" in task]
    groups = {task["gpus"]: group_devices(devices, task, job.nodes) for task in shared}
    checked.save(machine.result())
    for note in [] if checked.is_repeat else notes:
        emit("note", message=note)
    emit("plan", tasks=[task["name"] for task in tasks], device=devices[0].name)
    # A CPU core takes one task. A GPU trains one run at a time, but probes overlap their start-up.
    overlap = min(cpu_count() // 2 // len(devices), devices[0].memory_bytes // WAITING_PROBE_BYTES, 8)
    lanes = devices if devices[0].visible else devices * min(cpu_count(), 8)
    wave = lanes * max(overlap, 1)
    _run(job, [task for task in tasks if "parallel" not in task], wave[:workers], lanes[:workers])
    for gpus, group in groups.items():
        _run(job, [task for task in shared if task["gpus"] == gpus], group[:1], group[:workers])


def _run(job: Job, tasks: list[Json], wave: list[Device], lanes: list[Device]) -> None:
    """Probes go first and in waves, so that nothing of ours starts up or trains while one is timed."""
    probes, runs = ([task for task in tasks if (task["kind"] == "run") == wanted] for wanted in (False, True))
    for start in range(0, len(probes), len(wave)):
        job.work_through(probes[start : start + len(wave)], [Lane(job, device).work for device in wave])
    has_idle_cores = cpu_count() >= 4 * len(lanes) and bool(lanes[0].visible)
    job.work_through(runs, [Lane(job, device, has_idle_cores).work for device in lanes])
