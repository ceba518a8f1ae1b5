"""What is seen of a user's run from inside its Python, and what becomes of the files that it writes."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from plans import finish, record
from test_command import begin, printed, task, write

from yardstick.observe import VARIABLE, observed
from yardstick.supervise.command.inputs import hash_file

PYTHON = getattr(sys, "_base_executable", sys.executable)


def python(name, code, **fields):
    return task(name, "", command=[PYTHON, "-c", code, "{out}"], **fields)


def inputs(folder, name, *flags):
    """The names that count outright, or else those with all of these flags."""
    entries = [each for each in record(folder, name)["inputs"] if each["name"][0] not in "/~"]
    if flags:
        return {each["name"] for each in entries if all(map(each.get, flags))}
    return {each["name"] for each in entries if each["hash"] and not each.get("made")}


def output(code, hooks, **variables):
    environment = observed({"PATH": os.environ["PATH"], **variables}, hooks)
    return subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).split()


def test_the_users_own_sitecustomize_runs_and_children_are_reached_without_the_environment(tmp_path):
    write(tmp_path, {"sitecustomize.py": "OWN = 'own'"})
    draw = "import random; print(random.random(), flush=True)"
    code = f"""{draw}; import sitecustomize, subprocess, sys
subprocess.run([sys.executable, "-c", "{draw}"], env={{}}); print(sitecustomize.OWN)"""
    parent, child, own = output(code, {"seed": 1}, PYTHONPATH=str(tmp_path))
    assert (child, own) == (parent, "own")


def test_an_old_pathlib_that_was_imported_first_gets_the_hooks(tmp_path):
    """Until Python 3.11 it kept the functions of `os` in a class."""
    code = """import os, pathlib, yardstick.observe
pathlib._NormalAccessor = type("Accessor", (), {"stat": os.stat})
yardstick.observe.start(); pathlib._NormalAccessor().stat("/")"""
    hooks = {"PYTHONPATH": str(Path(__file__).parents[1]), VARIABLE: json.dumps({"inputs": str(tmp_path)})}
    subprocess.run([sys.executable, "-c", code], env=hooks, check=True)
    assert '["probe", "/", null]' in next(tmp_path.iterdir()).read_text()


def test_a_seed_moves_the_scripts_own_and_seed_0_leaves_them():
    code = """import random, numpy as np
print(random.random(), np.random.rand(), np.random.default_rng().random())
random.seed(7); np.random.seed(seed=7)
print(random.random(), random.Random(7).random(), np.random.rand(), np.random.default_rng(7).random())"""
    plain, zero, one, again = (output(code, hooks) for hooks in ({}, {"seed": 0}, {"seed": 1}, {"seed": 1}))
    assert zero[3:] == plain[3:] and one == again
    assert all(ours != theirs for ours, theirs in zip(zero, one, strict=True))


def test_a_seed_reaches_torch_and_ranks_stay_apart():
    code = "import torch\nfor rank in 0, 1: torch.manual_seed(1337 + rank); print(torch.initial_seed())"
    assert output(code, {"seed": 2}) == ["2001343", "2001344"]


def test_code_counts_however_it_is_reached_and_what_is_not_read_does_not(tmp_path):
    main = """import helper, os, runpy, subprocess, sys
runpy.run_path("by_runpy.py"); subprocess.run([sys.executable, "child.py"]); os.system("cat by_cat.txt")
os.path.exists("override.json"); os.path.isfile("optional.json") and open("optional.json")
[open(f"shards/{name}") for name in os.listdir("shards")]; table = "table.parquet"
open("log.txt", "a").write("x"); open("memmap.bin", "r+")"""
    read = {"main.py": main, "lib/helper.py": "", "by_runpy.py": "", "child.py": "open('data.csv')"}
    read |= dict.fromkeys(["by_cat.txt", "optional.json", "shards/0.bin", "data.csv", "memmap.bin"], "")
    read |= {"table.parquet": "", "env/common.sh": "", "configs/a.cfg": ""}
    read["run.sh"] = ". ./env/common.sh; cat configs/$1.cfg; PYTHONPATH=lib python3 main.py"
    write(tmp_path, read | dict.fromkeys(["unused.py", "notes.txt", "log.txt"], ""))
    assert finish(begin(tmp_path, [task("a", "", command=["sh", "run.sh", "a"])]))[0] == 0
    assert inputs(tmp_path, "a") == {*read, "shards/*.bin"}
    assert inputs(tmp_path, "a", "optional") == {"optional.json"}
    assert {"kind": "file", "name": "override.json", "hash": None} in record(tmp_path, "a")["inputs"]


@pytest.mark.parametrize("script", ["true", f"{PYTHON} -c pass; {PYTHON} -I train.py"])
def test_a_run_that_cannot_be_observed_depends_on_the_whole_project(script, tmp_path):
    write(tmp_path, dict.fromkeys(["train.py", "data/x.csv", "README.md", "old.log", "venv/pyvenv.cfg"], ""))
    tasks = [task(name, f"{script}; echo 1 > model_{name}.bin") for name in "ab"]
    assert finish(begin(tmp_path, tasks))[0] == 0
    assert inputs(tmp_path, "b") == {"train.py", "data/x.csv", "fakes/torch.py", "fakes/numpy.py"}
    assert inputs(tmp_path, "b", "made") == {"model_a.bin", "model_b.bin"}


def test_a_cache_stands_for_what_it_was_made_from(tmp_path):
    write(tmp_path, {"data.csv": "1"})
    code = """import os
if not os.path.exists("cache"): open("tmp", "w").write(open("data.csv").read()); os.replace("tmp", "cache")
open("cache")"""
    assert finish(begin(tmp_path, [python("a", code)]))[0] == 0
    assert finish(begin(tmp_path, [python("b", "open('cache')")]))[0] == 0
    assert inputs(tmp_path, "a") == inputs(tmp_path, "b") == {"data.csv"}


def test_a_file_that_changes_after_it_was_read_matches_no_content(tmp_path):
    write(tmp_path, {"config.json": "1"})
    code = "import os; open('config.json').read(); os.system('echo 2 > conf\\\\ig.json')"
    assert finish(begin(tmp_path, [python("a", code)]))[0] == 0
    assert {"kind": "file", "name": "config.json", "hash": "changed"} in record(tmp_path, "a")["inputs"]


def test_imported_packages_count_by_version_and_those_from_a_folder_by_content(tmp_path):
    files = {"yaml/__init__.py": "", "PyYAML-6.0.dist-info/RECORD": "yaml/__init__.py,,\n"}
    files |= {"idle.py": "", "idle-1.dist-info/RECORD": "idle.py,,\n"}
    files |= {"mine.py": "", "mine-1.dist-info/RECORD": "mine.py,,\n", "mine-1.dist-info/direct_url.json": ""}
    write(tmp_path / "site-packages", files)
    code = "import sys; sys.path.insert(0, 'site-packages'); import yaml, mine"
    assert finish(begin(tmp_path, [python("a", code)]))[0] == 0
    found = record(tmp_path, "a")["inputs"]
    assert {each["name"]: each["hash"] for each in found if each["kind"] == "package"} == {"pyyaml": "6.0"}
    assert inputs(tmp_path, "a") == {"pyyaml", "site-packages/mine.py"}


@pytest.mark.parametrize("resume", [False, True])
def test_a_failed_attempt_is_remembered_and_its_folder_moved_aside_or_given_back(resume, tmp_path):
    script = """ls "$1"; [ -e tried ] && exit; touch tried "$1/ckpt"
        echo '{"loss": NaN}' > "$1/metrics.jsonl"; echo first; exit 1"""
    tasks = [task("a", script, resume=resume)]
    assert finish(begin(tmp_path, tasks))[0] == 1
    assert (tmp_path / "runs/a.out/metrics.jsonl").exists() and record(tmp_path, "a")["diverged"]
    code, events = finish(begin(tmp_path, tasks))
    found, aside = record(tmp_path, "a"), tmp_path / ".work/attempts/a/1"
    [attempt] = (tmp_path / "runs/a.attempts").iterdir()
    assert json.loads((attempt / "record.json").read_text())["diverged"]
    assert (attempt / "output.log").read_text() == "first\n" and "NaN" in (
        attempt / "out/metrics.jsonl"
    ).read_text()
    assert (code, found.get("resumed", False)) == (0, resume)
    assert printed(tmp_path, "a") == ("first\nckpt\nmetrics.jsonl\n" if resume else "")
    if not resume:
        assert (aside / "out/ckpt").exists() and (aside / "output.log").read_text() == "first\n"
        assert str(aside) in json.dumps(events)


def test_what_a_script_writes_into_an_overlay_is_moved_aside(tmp_path):
    write(tmp_path, {"train.sh": "", "sources/old/train.sh": "mkdir new; echo 1 > new/model.pt; exit $1"})
    tasks = [task(n, "", command=["sh", "train.sh", n], files="sources/old") for n in "01"]
    assert finish(begin(tmp_path, tasks))[0] == 1
    left = {str(path.relative_to(tmp_path)) for path in tmp_path.glob(".work/attempts/**/*.*")}
    assert left == {f".work/attempts/{name}/1/cwd/new/model.pt" for name in "01"}
    assert ".work/attempts/0/1" in record(tmp_path, "0")["notes"][0]


def test_a_seed_that_reaches_no_python_fails_the_run(tmp_path):
    assert finish(begin(tmp_path, [task("a", "true", injectSeed=True)]))[0] == 1
    assert "reached no Python" in record(tmp_path, "a")["message"]


def test_a_run_that_resumes_in_a_new_overlay_has_read_the_same_files(tmp_path):
    script = "import os, sys; path = sys.argv[1] + '/ckpt'; os.path.exists(path) or sys.exit(open(path, 'w'))"
    write(tmp_path, {"train.py": "", "sources/old/train.py": script})
    tasks = [task("a", "", command=[PYTHON, "train.py", "{out}"], files="sources/old", resume=True)]
    assert [finish(begin(tmp_path, tasks))[0] for _ in range(2)] == [1, 0]
    hashes = {each["name"]: each["hash"] for each in record(tmp_path, "a")["inputs"]}
    assert hashes["train.py"] == hash_file(str(tmp_path / "sources/old/train.py"))
