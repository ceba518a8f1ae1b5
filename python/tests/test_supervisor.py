"""`python -m yardstick PLAN`, with real processes."""

import json
import os
import signal
import socket
import time
from argparse import Namespace

import pytest
from plans import finish, probe_task, record, run_task, start, user_optimizer, write_plan, write_shard

from yardstick import __main__ as command
from yardstick.supervise.locks import DeviceTurn
from yardstick.supervise.preflight import Device

FAULTS = {
    "crash": "os.kill(os.getpid(), 9)",
    "error": "raise ValueError('no good')",
    "out-of-memory": "torch.empty(1 << 60, dtype=torch.uint8)",
    "disk-full": "raise OSError(28, 'No space left on device')",
}


def faulty(folder, name, line):
    code = (
        f"import os, time, torch\ndef make(model, lr):\n    if os.path.exists({str(folder / 'broken')!r}):\n"
    )
    code += f"        {line}\n    return torch.optim.SGD(model.parameters(), lr=lr)\n"
    (folder / "broken").touch()
    return user_optimizer(folder, f"{name}.py", code)


def endings(events):
    return {event["task"]: event["status"] for event in events if event["event"] == "done"}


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
    assert (record(tmp_path, "b")["diverged"], record(tmp_path, "b")["val_loss"]) == (True, None)


def test_two_commands_do_each_run_once_and_redo_one_whose_curve_was_cut(tmp_path):
    plan = write_plan(tmp_path, [run_task(f"s{seed}", seed=seed) for seed in range(4)])
    outcomes = [finish(process) for process in [start(plan, "--workers", "1") for _ in "ab"]]
    started = [event["task"] for _, events in outcomes for event in events if event["event"] == "start"]
    assert sorted(started) == ["s0", "s1", "s2", "s3"] and [code for code, _ in outcomes] == [0, 0]

    (tmp_path / "runs/s2.csv").write_text("step,elapsed_s,loss,lr\n0,1")
    assert endings(finish(start(plan))[1]) == {"s2": "ok"}


def test_each_gpu_gets_a_worker_of_its_own(tmp_path, monkeypatch):
    cards = [Device("card", label, 80 << 30) for label in ("2", "5")]
    monkeypatch.setattr(command, "find_devices", lambda: cards)
    monkeypatch.setattr(command, "listen_for_stop", lambda *_: None)
    tell = faulty(tmp_path, "a", "print('card', os.environ['CUDA_VISIBLE_DEVICES'])")
    plan = write_plan(tmp_path, [run_task(f"s{seed}", tell, seed) for seed in range(2)])
    assert (
        command.run_plan(
            Namespace(plan=plan, only=None, deadline=None, workers=None, lifeline=False, require_gpu=False)
        )
        == 0
    )
    told = {line for log in tmp_path.glob("runs/*.log") for line in log.read_text().splitlines()}
    assert {"card 2", "card 5"} <= told


def is_running(pid):
    try:
        with open(f"/proc/{pid}/stat") as file:
            return file.read().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize("how", ["lifeline", signal.SIGUSR1, signal.SIGKILL])
def test_a_stop_leaves_no_worker_and_no_result(how, tmp_path):
    tell = faulty(tmp_path, "a", f"open({str(tmp_path / 'pid')!r}, 'w').write(str(os.getpid()))")
    process = start(write_plan(tmp_path, [run_task("a", tell, steps=10**6)]), "--lifeline")
    next(line for line in process.stdout if json.loads(line)["event"] == "progress")
    process.stdin.close() if how == "lifeline" else os.kill(process.pid, how)
    assert finish(process)[0] == (-9 if how == signal.SIGKILL else 3)
    worker, give_up = int((tmp_path / "pid").read_text()), time.monotonic() + 30
    while is_running(worker) and time.monotonic() < give_up:
        time.sleep(0.05)
    assert not is_running(worker) and not (tmp_path / "runs/a.json").exists()
    assert (tmp_path / ".work/checkpoints/a.pt").exists() == (how != signal.SIGKILL)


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
