"""`python -m yardstick PLAN`, with real processes."""

import errno
import json
import os
import resource
import signal
import socket
import threading
import time
from unittest.mock import Mock

import pytest
from plans import (
    FLASH,
    REF,
    all_end,
    endings,
    finish,
    probe_task,
    record,
    run_task,
    start,
    user_optimizer,
    write_plan,
    write_shard,
)

from yardstick import __main__ as command
from yardstick.errors import InputError, describe_failure
from yardstick.gpu import has_gpu
from yardstick.plan import Plan
from yardstick.records import TaskFiles, replacing
from yardstick.supervise import training
from yardstick.supervise.job import Job
from yardstick.supervise.lane import Lane
from yardstick.supervise.locks import DeviceTurn
from yardstick.supervise.preflight import Device, choose_devices

FAULTS = {
    "crash": "os.kill(os.getpid(), 9)",
    "error": "raise ValueError('no good')",
    "out-of-memory": "torch.empty(1 << 60, dtype=torch.uint8)",
    "disk-full": "raise OSError(28, 'No space left on device')",
}


def faulty(folder, name, line):
    code = "import os, subprocess, time, torch\ndef make(model, lr):\n"
    code += f"    if os.path.exists({str(folder / 'broken')!r}):\n"
    code += f"        {line}\n    return torch.optim.SGD(model.parameters(), lr=lr)\n"
    (folder / "broken").touch()
    return user_optimizer(folder, f"{name}.py", code)


def test_failures_are_recorded_the_rest_goes_on_and_they_are_tried_again(tmp_path):
    tasks = [run_task(cause, faulty(tmp_path, cause, line)) for cause, line in FAULTS.items()]
    plan = write_plan(tmp_path, [probe_task("slow", timeout=0.01), *tasks, run_task("good")])
    code, events = finish(start(plan))
    assert (code, endings(events)["good"]) == (1, "ok")
    assert [record(tmp_path, cause)["cause"] for cause in FAULTS] == list(FAULTS)
    assert record(tmp_path, "slow", "probes")["cause"] == "timeout"
    assert "no good" in (tmp_path / "runs/error.log").read_text()

    (tmp_path / "broken").unlink()
    code, events = finish(start(plan, "--only", "crash", "good"))
    assert (code, endings(events)) == (0, {"crash": "ok"})


def test_a_crash_is_seen_although_a_forked_process_lives(tmp_path):
    fault = faulty(tmp_path, "a", "time.sleep(999) if os.fork() == 0 else os._exit(7)")
    assert finish(start(write_plan(tmp_path, [run_task("a", fault)], hangTimeoutS=60)))[0] == 1
    assert "exited with code 7" in record(tmp_path, "a")["message"]


def test_waiting_for_the_device_does_not_count_against_a_probe(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    turn = DeviceTurn(tmp_path / ".work" / "locks" / f"{socket.gethostname()}-cpu.device")
    turn.take()
    process = start(write_plan(tmp_path, [probe_task("a", timeout=4)]), "--deadline", "6")
    assert (finish(process)[0], (tmp_path / "probes/a.json").exists()) == (3, False)


def test_a_silent_worker_is_recorded_as_hung(tmp_path):
    plan = write_plan(tmp_path, [run_task("a", faulty(tmp_path, "a", "time.sleep(999)"))], hangTimeoutS=1)
    assert finish(start(plan))[0] == 1
    assert record(tmp_path, "a")["cause"] == "hang"


def test_a_run_without_time_is_skipped_and_a_diverged_one_is_strict_json(tmp_path):
    budget = {"totalS": 1000, "reserveS": 100, "minRunS": 300}
    plan = write_plan(
        tmp_path, [run_task("a", budget=299), run_task("b", budget=5000, lr=1e30)], jobBudget=budget
    )
    assert finish(start(plan))[0] == 0
    assert record(tmp_path, "a")["status"] == "skipped"
    assert (record(tmp_path, "b")["stop_reason"], record(tmp_path, "b")["evals"][-1]["loss"]) == (
        "diverged",
        None,
    )


def test_two_commands_do_each_run_once_and_redo_one_whose_curve_was_cut(tmp_path):
    plan = write_plan(tmp_path, [run_task(f"s{seed}", seed=seed) for seed in range(4)])
    outcomes = [finish(process) for process in [start(plan, "--workers", "1") for _ in "ab"]]
    started = [event["task"] for _, events in outcomes for event in events if event["event"] == "start"]
    assert sorted(started) == ["s0", "s1", "s2", "s3"] and [code for code, _ in outcomes] == [0, 0]

    (tmp_path / "runs/s2.csv").write_text("step,elapsed_s,loss,lr\n0,1")
    assert endings(finish(start(plan))[1]) == {"s2": "ok"}


@pytest.mark.skipif(has_gpu(), reason="needs a machine without a GPU")
def test_each_gpu_gets_a_worker_of_its_own_which_never_falls_to_the_cpu(tmp_path, monkeypatch):
    gpus = [Device("GPU", label, 80 << 30) for label in ("2", "5")]
    monkeypatch.setattr(training, "choose_devices", lambda *_: (gpus, []))
    monkeypatch.setattr(command, "listen_for_stop", lambda *_: None)
    assert (
        command.main([str(write_plan(tmp_path, [run_task(f"s{seed}", seed=seed) for seed in range(2)]))]) == 1
    )
    told = {record(tmp_path, f"s{seed}")["message"].partition(".")[0] for seed in range(2)}
    assert told == {"torch can no longer use GPU 2", "torch can no longer use GPU 5"}


def machine(gpus=0, **found):
    devices = [{"name": "H100", "memory_bytes": 80 << 30, "bf16": True}] * gpus
    fault = None if gpus else "The driver is too old."
    return {"devices": devices, "fault": fault, "compiler_fault": None, "rocm": None} | found


@pytest.mark.parametrize(
    ("found", "task", "required", "refusal"),
    [
        (None, run_task("a"), True, "none is visible"),
        (machine(), run_task("a"), True, "too old"),
        (machine(), run_task("a", model="gpt-30m"), False, "too old"),
        (machine(1, compiler_fault="No gcc."), run_task("a", FLASH), False, "a cannot run: No gcc"),
        (machine(1, compiler_fault="No gcc."), probe_task("a", FLASH), False, "a cannot run: No gcc"),
    ],
)
def test_gpu_work_that_cannot_run_is_refused(found, task, required, refusal):
    with pytest.raises(InputError, match=refusal):
        choose_devices(found, [task], required)


def test_what_can_run_gets_its_devices(monkeypatch):
    def labels(found, **task):
        return [device.visible for device in choose_devices(found, [run_task("a", **task)], False)[0]]

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,1")
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "4,6")
    assert labels(machine()) == labels(None, model="gpt-30m") == [""]
    assert labels(machine(2, rocm="7.0")) == ["4", "6"]
    assert labels(machine(2, compiler_fault="No gcc.")) == ["3", "1"]
    (note,) = choose_devices(machine(1, compiler_fault="No gcc."), [run_task("a")], True)[1]
    assert note.endswith("fall back to eager mode, which is slower: No gcc.")


def test_a_file_system_without_locks_is_refused(tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(command, "listen_for_stop", lambda *_: None)
    monkeypatch.setattr("fcntl.flock", Mock(side_effect=OSError(errno.ENOSYS, "Function not implemented")))
    assert command.main([str(write_plan(tmp_path, [run_task("a")]))]) == 2
    assert "gives no locks" in capfd.readouterr().out


def test_a_short_write_leaves_the_old_file(tmp_path):
    (tmp_path / "a.json").write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError) as caught, replacing(tmp_path / "a.json") as file:
            file.write(bytes(5000))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert describe_failure(caught.value)[0] == "disk-full"
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("rows", "done"),
    [
        ("0,0,nan,1\n1,0,2.5,1\n", True),
        ("0,0,3,1\r\n1,0,2.5,1\r\n\r\n", True),
        ("0,0,3,1\n1,0,2.5,1", False),
        ("0,0,3,1\n", False),
        ("0,0,3,1\n1,0,2.5,1\n2", False),
        ("1,0,3,1\n1,0,2.5,1\n", False),
        ("0,0,3\n1,0,2.5,1\n", False),
        ("0,0,3,1\n1,0,2.6,1\n", False),
    ],
)
def test_a_run_is_done_with_exactly_its_rows(rows, done, tmp_path):
    files = TaskFiles(tmp_path, run_task("a"))
    files.write_record(Plan(write_plan(tmp_path, [])), "ok", {"steps": 2, "final_loss": 2.5})
    files.csv.write_bytes(f"\ufeffstep,elapsed_s,loss,lr\n{rows}".encode())
    assert files.is_done() == done


LEAKY = """
import itertools, os, sys, torch
steps = itertools.count()
class Waiting(torch.optim.Adam):
    def step(self):
        if next(steps) > 3:
            super().step()
def make(model, lr):
    print(sys.argv[-1], os.getpid())
    return Waiting(model.parameters(), lr=lr)
"""


def test_runs_keep_the_plans_order_and_their_numbers_whatever_ran_before_and_in_a_spare_worker(tmp_path):
    leaky = user_optimizer(tmp_path, "leaky.py", LEAKY)
    arms = {"own": leaky, "own2": leaky, "ref": REF, "flash": FLASH, "ref2": REF, "flash2": FLASH}
    job = Job(Plan(write_plan(tmp_path, [run_task(*arm) for arm in arms.items()])), None)
    job.work_through(job.plan.tasks, [Lane(job, Device("cpu", ""), keeps_spare=True).work])
    assert list(job.outcomes.items()) == [(name, "ok") for name in arms]
    for name in ("ref", "flash", "own"):
        assert record(tmp_path, name)["evals"] == record(tmp_path, f"{name}2")["evals"]
    told = [(tmp_path / f"runs/{name}.log").read_text().split()[:2] for name in ("own", "own2")]
    assert [flag == "--spare" for flag, _ in told] == [False, True] and all_end([pid for _, pid in told])


def test_a_study_that_is_moved_stops_with_the_cause(tmp_path):
    (tmp_path / "here").mkdir()
    process = start(write_plan(tmp_path / "here", [run_task("a", steps=10**6)], checkpointEveryS=0))
    next(line for line in process.stdout if json.loads(line)["event"] == "progress")
    (tmp_path / "here").rename(tmp_path / "there")
    code, events = finish(process)
    assert (code, endings(events)) == (2, {"a": "stopped"}) and "was moved" in events[-1]["message"]
    assert not (tmp_path / "here").exists()


@pytest.mark.parametrize("how", ["lifeline", signal.SIGUSR1, signal.SIGKILL])
def test_a_stop_leaves_no_worker_and_no_result(how, tmp_path):
    helper = "subprocess.Popen(['sleep', '999'], start_new_session=True).pid"
    tell = faulty(
        tmp_path, "a", f"open({str(tmp_path / 'pids')!r}, 'w').write('%d %d' % (os.getpid(), {helper}))"
    )
    process = start(write_plan(tmp_path, [run_task("a", tell, steps=10**6)]), "--lifeline")
    next(line for line in process.stdout if json.loads(line)["event"] == "progress")
    process.stdin.close() if how == "lifeline" else os.kill(process.pid, how)
    assert finish(process)[0] == (-9 if how == signal.SIGKILL else 3)
    assert all_end((tmp_path / "pids").read_text().split()) and not (tmp_path / "runs/a.json").exists()
    assert (tmp_path / ".work/checkpoints/a.pt").exists() == (how != signal.SIGKILL)


def test_a_signal_is_handled_whichever_thread_receives_it(tmp_path):
    job, handled, seen = Job(Plan(write_plan(tmp_path, [])), None), threading.Event(), []

    def lane():
        time.sleep(0.2)  # until the main thread waits
        signal.pthread_kill(threading.get_ident(), signal.SIGUSR1)
        seen.append(handled.wait(20))

    before = signal.signal(signal.SIGUSR1, lambda *_: handled.set())
    try:
        job.work_through([], [lane])
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert seen == [True]


def test_a_deadline_stops_the_work(tmp_path):
    assert finish(start(write_plan(tmp_path, [run_task("a", steps=10**6)]), "--deadline", "0.5"))[0] == 3


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: write_shard(path, [1] * 99, magic=7), "magic number"),
        (lambda path: write_shard(path, [1] * 99, version=2), "version 2"),
        (lambda path: path.write_bytes(path.read_bytes()[:-10]), "is cut"),
        (lambda path: write_shard(path, [128] * 99), "token 128, outside"),
        (lambda path: write_shard(path, [1] * 16), "shorter than a context"),
        (lambda path: write_shard(path, [1] * 99), "SHA-256 differs"),
        (lambda path: path.unlink(), "No such file"),
    ],
)
def test_a_bad_shard_is_refused_before_any_training(spoil, cause, tmp_path):
    plan = write_plan(tmp_path, [run_task("a")])
    spoil(tmp_path / "val.bin")
    code, (event,) = finish(start(plan))
    assert code == 2 and "val.bin" in event["message"] and cause in event["message"]


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [("a", {"format": 99}, "Upgrade"), ("a", {"numerics": 0}, "numerics"), ("../a", {}, "plain file name")],
)
def test_a_bad_plan_is_refused(name, settings, cause, tmp_path):
    code, (event,) = finish(start(write_plan(tmp_path, [run_task(name)], **settings)))
    assert code == 2 and cause in event["message"]
