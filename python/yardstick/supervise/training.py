"""Probes and runs of our own trainer, spread over the machine's devices."""

from concurrent.futures import ThreadPoolExecutor

from yardstick.plan import Json
from yardstick.supervise.events import emit
from yardstick.supervise.job import Job
from yardstick.supervise.lane import Lane
from yardstick.supervise.preflight import Checked, Device, ask_torch, check_inputs, choose_devices, cpu_count

WAITING_PROBE_BYTES = 8 << 30  # of a GPU's memory, for each probe that may be warming up on it


def places(devices: list[Device], training: bool) -> list[Device]:
    """A GPU trains one run at a time, but probes overlap their start-up. A CPU core takes one task."""
    if not devices[0].visible:
        return devices * min(cpu_count(), 8)
    probes = min(cpu_count() // 2 // len(devices), devices[0].memory_bytes // WAITING_PROBE_BYTES, 8)
    return devices * (1 if training else max(probes, 1))


def run_training(job: Job, tasks: list[Json], workers: int | None, require_gpu: bool) -> None:
    checked = Checked(job.plan.folder)
    with ThreadPoolExecutor(1) as background:
        machine = background.submit(lambda: checked.machine if checked.is_repeat else ask_torch())
        check_inputs(job.plan, tasks, checked)
    devices, notes = choose_devices(machine.result(), tasks, require_gpu)
    checked.save(machine.result())
    for note in [] if checked.is_repeat else notes:
        emit("note", message=note)
    emit("plan", tasks=[task["name"] for task in tasks], device=devices[0].name)
    probes, runs = ([task for task in tasks if (task["kind"] == "run") == wanted] for wanted in (False, True))
    # Probes go first and in waves, so that nothing of ours starts up or trains while one is timed.
    wave = places(devices, training=False)[:workers]
    for start in range(0, len(probes), len(wave)):
        job.work_through(probes[start : start + len(wave)], [Lane(job, device).work for device in wave])
    lanes = places(devices, training=True)[:workers]
    has_idle_cores = cpu_count() >= 4 * len(lanes) and bool(devices[0].visible)
    job.work_through(runs, [Lane(job, device, has_idle_cores).work for device in lanes])
