"""Runs of a user's command, with real processes."""

import json
import os
import runpy
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from plans import NUMERICS, all_end, comes_true, endings, finish, is_running, record, start

from yardstick.observe import STARTUP
from yardstick.plan import FORMAT
from yardstick.supervise.command import keep, output, peaks
from yardstick.supervise.command.gpus import Gpu
from yardstick.supervise.redaction import Secrets, is_secret

SECRET = 'hunter2/"is"-not-a-good-password'

FAKE_NVML = """
import os, pathlib, types
class NVMLError(Exception): ...
def nvmlInit(): ...
def nvmlDeviceGetCount(): return 3
def nvmlDeviceGetHandleByIndex(index): return index
def nvmlDeviceGetName(handle): return "H100"
def nvmlDeviceGetUUID(handle): return f"GPU-abc{handle}-123"
def nvmlDeviceGetComputeRunningProcesses(handle):
    pids = [int(path.suffix[1:]) for path in pathlib.Path(__file__).parent.glob(f"using{handle}.*")]
    return [types.SimpleNamespace(pid=pid, usedGpuMemory=1000) for pid in [1, *pids]]
def nvmlDeviceGetMemoryInfo(handle):
    return types.SimpleNamespace(used=1024 * len(nvmlDeviceGetComputeRunningProcesses(handle)))
"""


def task(name, script, **fields):
    """`$1` is the output folder."""
    return {
        **{"kind": "command", "id": name, "name": name, "arm": name, "role": "seed", "seed": 0, "repeat": 0},
        **{"command": ["sh", "-c", script, "sh", "{out}"], "files": None, "gpus": None, "timeoutS": None},
        **fields,
    }


def begin(folder, tasks, *flags, **variables):
    """On a machine that has neither torch nor numpy."""
    fakes = folder / "fakes"
    write(fakes, dict.fromkeys(["torch.py", "numpy.py"], "raise ImportError"))
    plan = {
        "format": FORMAT,
        "numerics": NUMERICS["command"],
        "tasks": tasks,
        "corpus": None,
        "jobBudget": None,
    }
    (folder / "plan.json").write_text(json.dumps(plan | {"checkpointEveryS": 1, "hangTimeoutS": 0.01}))
    ours = ("CUDA_VISIBLE_DEVICES", "PYTHONSAFEPATH")
    environment = {name: value for name, value in os.environ.items() if name not in ours}
    if not (fakes / "pynvml.py").exists():
        environment["CUDA_VISIBLE_DEVICES"] = "-1"
    return start(folder / "plan.json", *flags, env=environment | {"PYTHONPATH": str(fakes), **variables})


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def printed(folder, name):
    return (folder / "runs" / f"{name}.log").read_text()


def test_a_run_gets_the_users_environment_and_is_done_while_its_files_are_whole(tmp_path):
    tasks = [
        task(
            "a",
            'echo "$PYTHONPATH ${OURS-unset} ${YARDSTICK_RESTORE-unset} $PWD"; ls "$1"; echo 1 > "$1/m.csv"',
        )
    ]
    restore = json.dumps({"PYTHONPATH": "theirs", "OURS": None})
    assert finish(begin(tmp_path, tasks, OURS="1", YARDSTICK_RESTORE=restore))[0] == 0
    assert printed(tmp_path, "a") == f"{STARTUP}:theirs unset unset {tmp_path}\n"
    found = record(tmp_path, "a")
    assert (found["kept"], found["environment"]) == ({"m.csv": 2}, {"device": "cpu", "gpus": 0})
    assert finish(begin(tmp_path, tasks)) == (0, [])
    (tmp_path / "runs/a.out/m.csv").write_text("1")
    assert endings(finish(begin(tmp_path, tasks))[1]) == {"a": "ok"}
    assert "m.csv" not in printed(tmp_path, "a")  # it started in an empty folder


def test_failures_hold_the_end_of_the_output_and_the_rest_goes_on(tmp_path):
    tasks = [
        task("error", "seq 100; echo bad >&2; exit 4"),
        task("crash", "kill -SEGV $$"),
        task("out-of-memory", "echo CUDA out of memory; exit 1"),
        task("timeout", "trap 'exit 0' TERM; sleep 99 & wait", timeoutS=0.2),
        task("absent", "", command=["no-such-program"]),
        task("silent", "sleep 0.2"),
    ]
    code, events = finish(begin(tmp_path, tasks))
    assert (code, endings(events)["silent"]) == (1, "ok")
    assert all(record(tmp_path, each["name"])["cause"] == each["name"] for each in tasks[:4])
    assert record(tmp_path, "error")["message"].endswith("99\n100\nbad")
    assert "no-such-program" in record(tmp_path, "absent")["message"]


def test_progress_comes_while_it_runs(tmp_path):
    script = """echo '{"step": 7, "loss": 2.5}' > "$1/metrics.jsonl"; echo ready
        until [ -e go ]; do sleep 0.05; done"""
    process = begin(tmp_path, [task("a", script)])
    event = next(e for e in map(json.loads, process.stdout) if e.get("line") == "ready" and e["step"])
    assert (event["step"], event["loss"]) == (7, 2.5)
    (tmp_path / "go").touch()
    assert finish(process)[0] == 0
    assert record(tmp_path, "a")["peak_host_bytes"] > 0 < record(tmp_path, "a")["elapsed_s"]


@pytest.mark.parametrize("how", ["exit", "stop", "supervisor", "reaper", "both"])
def test_nothing_is_left_after_any_ending(how, tmp_path):
    bare = "env -i" if how in ("exit", "stop", "supervisor") else ""
    script = f"""[ -e pids ] && exit; trap 'exit 0' TERM; (setsid {bare} sleep 999 & echo $! > orphan)
        echo $PPID $$ $(cat orphan) > p; mv p pids; [ {how} = exit ] || {{ sleep 999 & wait; }}"""
    process = begin(tmp_path, [task("a", script)])
    assert comes_true((tmp_path / "pids").exists)
    pids = list(map(int, (tmp_path / "pids").read_text().split()))
    if how == "both":
        os.kill(process.pid, signal.SIGSTOP)
    for pid in {"supervisor": [process.pid], "reaper": pids[:1], "both": [pids[0], process.pid]}.get(how, []):
        os.kill(pid, signal.SIGKILL)
    if how == "stop":
        process.terminate()
    assert finish(process)[0] == {"exit": 0, "stop": 3, "reaper": 1}.get(how, -9)
    assert (tmp_path / "runs/a.json").exists() == (how in ("exit", "reaper"))
    if how == "both":  # nobody is left to kill it, until the run is tried again
        assert is_running(pids[2]) and finish(begin(tmp_path, [task("a", script)]))[0] == 0
    assert all_end(pids)


def test_secrets_reach_the_command_and_none_of_our_files(tmp_path):
    script = """echo "key $MY_PASSWORD" | tee "$1/a.log" > "$1/events.out.tfevents.1"; cat "$1/a.log"
        echo https://me:pw@example.org"""
    tasks = [task("a", script), task("b", script + "; exit 1")]
    _, events = finish(begin(tmp_path, tasks, MY_PASSWORD=SECRET))
    assert SECRET in (tmp_path / ".work/out/a/a.log").read_text()
    ours = [path.read_text() for path in (tmp_path / "runs").rglob("*") if path.is_file()]
    assert "hunter2" not in "".join(ours) + json.dumps(events)
    assert printed(tmp_path, "a") == "key ***\nhttps://***@example.org\n"
    assert record(tmp_path, "a")["notes"] == [
        "Not kept, as it holds the value of a secret: events.out.tfevents.1."
    ]


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("DB_PASS", "not-a-word", True),
        ("MYSQL_PWD", "s3cr", True),
        ("SLACK_WEBHOOK_URL", "https://example.org/a/b", True),
        ("OLDPWD", "not-a-path", False),
        ("ASK_PASSWORD", "1000", False),
        ("AWS_ACCESS_KEY_ID", "AKIAEXAMPLEEXAMPLE", True),
        ("OPENAI_KEY", "sk-proj-0example1example2example", True),
        ("HF_TOKEN_WRITE", "hf_" + "example" * 5, True),
        ("METRIC_KEY", "validation/top1_accuracy", False),
        ("HF_TOKEN_PATH", "/home/0example1example2example/token", False),
        ("TOKENIZER", "0example1example2example", False),
    ],
)
def test_under_a_vague_name_a_secret_must_look_like_a_key(name, value, expected):
    assert is_secret(name, value) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("as 314159 and ab12, loss 0.314159 lab12", "as *** and ***, loss 0.314159 lab12"),
        ("key shape_abc.", "key ***."),
        ("{'wandb_api_key': '0123456789abcdef0123'}", "{'wandb_api_key': '***'}"),
        ("--db-password hunter2 password='a;b;c'", "--db-password *** password='***'"),
        ("eos_token: <|endoftext|> loss_per_token=0.12345678901234567 token 1234567890123456", None),
    ],
)
def test_short_passwords_and_tokens_go_and_numbers_stay(text, expected):
    secrets = Secrets({"A_PWD": "314159", "B_PASSWORD": "ab12"}, ["shape_[a-z]{3}"])
    assert secrets.redact(text.encode()).decode() == (expected or text)


@pytest.mark.parametrize("how", ["PYTHONPATH", "editable install"])
def test_stored_files_are_run_although_the_project_is_importable(how, tmp_path):
    script = (
        "import sys; sys.path.append(sys.argv[1]); from net import model; print({}, model.V, sys.argv[2])"
    )
    for folder, version in [(tmp_path, 2), (tmp_path / "sources/old", 1)]:
        files = {"train.py": script.format(version), "lib/net/model.py": f"V = {version}"}
        write(folder, files | {"lib/net/__init__.py": ""})
    lib = str(tmp_path / "lib")
    command = [sys.executable, str(tmp_path / "train.py"), lib, "{{out}}"]
    restore = json.dumps({"PYTHONPATH": lib if how == "PYTHONPATH" else None})
    tasks = [task("a", "", command=command, files="sources/old")]
    assert finish(begin(tmp_path, tasks, YARDSTICK_RESTORE=restore))[0] == 0
    assert printed(tmp_path, "a") == "1 1 {out}\n"


def through_log(pieces, folder):
    reading, writing = os.pipe()
    os.close(writing)
    with (folder / "log").open("wb") as file, pytest.MonkeyPatch.context() as patch:
        left = iter(pieces)
        patch.setattr(output, "os", type("os", (), {"read": lambda *_: next(left, b"")}))
        log = output.PrintedLog(open(reading, "rb"), file, Secrets({"A_TOKEN": SECRET}))  # noqa: SIM115
        log.thread.join()
    return log, (folder / "log").read_bytes()


@settings(derandomize=True, database=None, deadline=None, max_examples=40)
@given(st.integers(1, 90))
def test_a_secret_is_redacted_wherever_the_output_is_cut(tmp_path_factory, size):
    text = f"a\r{SECRET}b\n{json.dumps(SECRET)}".encode()
    pieces = [text[at : at + size] for at in range(0, len(text), size)]
    assert through_log(pieces, tmp_path_factory.getbasetemp())[1] == b'a\r***b\n"***"'


def test_a_long_output_keeps_every_line_that_may_hold_a_value(tmp_path, monkeypatch):
    monkeypatch.setattr(output, "WHOLE_BYTES", 0)
    words = b"lorem ipsum 7 " * 20
    kept = [words + b"\n", b"step val_loss\n", words + b"loss 2.5\n", words + b"wins=3\n", words + b"NaN\n"]
    log, text = through_log([each for line in kept for each in (line, words + b"\n")], tmp_path)
    assert log.is_cut and text == b"".join(kept)


def test_logs_and_stores_are_kept_and_nothing_else(tmp_path, monkeypatch):
    kept = [
        "metrics.jsonl",
        "tb/events.out.tfevents.1.host",
        "run-1.wandb",
        "m.db",
        "m.db-wal",
        "checkpoints/log.txt",
    ]
    kept += ["mlruns/0/r/meta.yaml", "mlruns/0/r/metrics/val/acc", "checkpoint-10/trainer_state.json"]
    others = ["model.pt", "tokenizer.json", "merges.txt", "checkpoint-9/trainer_state.json", "ckpt.json"]
    others += ["mlruns/0/r/artifacts/model.pkl", "checkpoint-10/config.json", "m.db-shm"]
    large = {"big.db": "1" * 101, "history.csv": "step,x\n" + "1,1\n" * 99, "late.txt": "1" * 101 + "bleu 3"}
    write(tmp_path / "out", dict.fromkeys(kept + others, "1") | large | {"samples.txt": "1" * 101})
    os.mkfifo(tmp_path / "out/pipe.log")
    monkeypatch.setattr(keep, "MAX_FILE_BYTES", 100)
    sizes, (note,) = keep.keep_logs(tmp_path / "out", tmp_path / "kept", Secrets({}), ["bleu"])
    copies = {
        str(path.relative_to(tmp_path / "kept")) for path in (tmp_path / "kept").rglob("*") if path.is_file()
    }
    assert set(sizes) == copies == {*kept, *large} and note.endswith("MiB: samples.txt.")


def test_it_runs_in_the_project_or_in_an_overlay_of_the_stored_files(tmp_path):
    script = "import os, model; print(model.NAME, open('data/x').read(), os.path.basename(os.getcwd()))"
    write(tmp_path / "project", {"src/train.py": script, "src/model.py": "NAME = 'now'", "data/x": "data"})
    study = tmp_path / "study"
    write(
        study,
        {
            "sources/now/src/model.py": "NAME = 'now'",
            "sources/old/src/model.py": "NAME = 'old'",
            ".work/x": "",
        },
    )
    (study / ".work/project").symlink_to(tmp_path / "project")
    tasks = [
        task(name, "", files=f"sources/{name}", command=[sys.executable, "src/train.py"])
        for name in ("now", "old")
    ]
    assert finish(begin(study, [*tasks, task("edit", "echo >> src/model.py", files="sources/now")]))[0] == 0
    assert [printed(study, name) for name in ("now", "old")] == ["now data project\n", "old data old\n"]
    assert (tmp_path / "project/data/x").exists() and not list(study.glob(".work/overlay/*"))


def test_gpus_are_handed_out_without_overlap(tmp_path):
    write(tmp_path, {"fakes/pynvml.py": FAKE_NVML})
    script = """echo "$CUDA_VISIBLE_DEVICES"; own=$(echo "$CUDA_VISIBLE_DEVICES" | tr , ' ')
        for gpu in $own; do mkdir held$gpu || exit 1; done
        sleep 0.1; for gpu in $own; do rmdir held$gpu; done"""
    counts = [None, 2, 3, 0, 1, 2, 2, None]
    tasks = [task(f"s{index}", script, gpus=count) for index, count in enumerate(counts)]
    code, events = finish(begin(tmp_path, tasks))
    assert (code, [e["task"] for e in events if e["event"] == "start"]) == (
        0,
        [each["name"] for each in tasks],
    )
    given = [len(printed(tmp_path, each["name"]).replace(",", " ").split()) for each in tasks]
    assert (
        given
        == [record(tmp_path, each["name"])["environment"]["gpus"] for each in tasks]
        == [1, 2, 3, 0, 1, 2, 2, 1]
    )

    assert finish(begin(tmp_path, [task("a", script, gpus=2)], CUDA_VISIBLE_DEVICES="2,GPU-abc0"))[0] == 0
    assert printed(tmp_path, "a") == "2,GPU-abc0\n"
    code, (event,) = finish(begin(tmp_path, [task("b", script, gpus=2)], CUDA_VISIBLE_DEVICES="1,7,0"))
    assert code == 2 and "needs 2 GPUs, and NVIDIA's driver shows 1" in event["message"]


@pytest.mark.parametrize(
    ("pid", "peak", "notes"), [(os.getpid(), 1000, 0), (2, 1024, 1)], ids=["own", "container"]
)
def test_gpu_memory_is_the_trees_or_else_the_whole_gpus(pid, peak, notes, tmp_path, monkeypatch):
    write(tmp_path, {"fake.py": FAKE_NVML})
    monkeypatch.setattr(peaks, "pynvml", SimpleNamespace(**runpy.run_path(str(tmp_path / "fake.py"))))
    measured = peaks.Peaks([Gpu("0", "H100", 0)])
    (tmp_path / f"using0.{pid}").touch()
    measured.sample(os.getppid())
    assert (measured.gpu_bytes()[0], len(measured.gpu_bytes()[1])) == (peak, notes)


def test_host_memory_is_summed_over_the_tree():
    code = "import os, sys; os.fork(); x = b'1' * (60 << 20); print(flush=True); sys.stdin.read()"
    with subprocess.Popen(
        [sys.executable, "-S", "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as hogs:
        hogs.stdout.read(2)
        measured = peaks.Peaks([])
        measured.sample(os.getpid())
    assert 120 << 20 < measured.host_bytes < 200 << 20


def test_only_takes_thousands_of_names_and_a_missing_gpu_is_refused(tmp_path):
    tasks = [task(f"s{seed}", "true") for seed in range(5000)]
    (tmp_path / "names").write_text("\n".join(each["name"] for each in tasks[1:]))
    process = begin(tmp_path, tasks, "--only", f"@{tmp_path / 'names'}", "--lifeline")
    assert len(json.loads(next(process.stdout))["tasks"]) == 4999
    assert json.loads(next(process.stdout)) == {"event": "start", "task": "s1"}
    process.stdin.close()
    assert finish(process)[0] == 3
    assert finish(begin(tmp_path, tasks, "--require-gpu"))[0] == 2
