"""The hook of `diff`: what it keeps from the user's files and trackers, and its sketches."""

import http.server
import json
import os
import sqlite3
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from recording import record
from test_command import write

from yardstick.observe.diff.files import View
from yardstick.observe.diff.revision import check_code
from yardstick.observe.diff.sketch import PIECE, SUMS, decode, noise, sketch

PYTHON = Path(__file__).parents[1]
THREE_STEPS = {"steps": 3}
HAS_LANDLOCK = "import yardstick.supervise.diff as diff; exit(not diff.forbid_writes([]))"


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def home(tmp_path):
    """A project with a checkpoint too large to copy, a large folder, and a link to a folder beside it."""
    home = tmp_path / "home"
    for name in ["project/out/old.txt", "elsewhere/old.txt", "elsewhere/run/deep/old.txt"]:
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text("old")
    (home / "project/out/large.pt").write_bytes(bytes(2**24 + 1))
    (home / "project/many").mkdir()
    for number in range(2001):
        (home / f"project/many/{number}").touch()
    (home / "project/link").symlink_to(home / "elsewhere")
    sqlite3.connect(home / "elsewhere/runs.db").execute("create table runs (loss)")
    return home


def launch(home, *command, prelude="", base=None):
    """Gives the ending and the output, and holds that nothing of the user's has changed."""
    out, project, before = home.parent / "run", str(home / "project"), contents(home)
    out.mkdir()
    order = {"command": command, "cwd": project, "project": project, "base": base, "out": str(out)}
    order |= {"hook": {"steps": 1}, "compiled": str(home.parent / "compiled")}
    code = f"import yardstick.supervise.diff as diff, json\n{prelude}\nprint(json.dumps(diff.run({order!r})))"
    environment = {**os.environ, "ELSEWHERE": str(home / "elsewhere")}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], cwd=PYTHON, env=environment, **pipes) as launcher:
        ending = json.loads(launcher.stdout.readline())
    assert contents(home) == before
    return ending, (out / "output").read_text() if (out / "output").exists() else ""


WITHOUT_LANDLOCK = "diff.forbid_writes = lambda allowed: False"
WRITES = """
import bz2, os, shutil, sqlite3, tempfile
from pathlib import Path
far = Path(os.environ["ELSEWHERE"])
assert list(Path().rglob("2000")) == [Path("many/2000")]
for folder in [Path("out"), Path("link"), far / "run/deep"]:
    with open(folder / "old.txt", "a") as file:
        file.write(" new")
    assert (folder / "old.txt").read_text() == "old new"
    (folder / "a/b").mkdir(parents=True)
    with tempfile.NamedTemporaryFile(dir=folder / "a", delete=False) as file:
        file.write(b"saved")
    os.replace(file.name, folder / "old.txt")
    shutil.copy(folder / "old.txt", folder / "a/b")
    assert (folder / "a/b/old.txt").read_text() == "saved" and os.listdir(folder / "a") == ["b"]
assert (far / "old.txt").read_text() == Path("../elsewhere/old.txt").read_text() == "saved"
bz2.open(far / "old.txt", "w").close()
Path("out/large.pt").write_text("small")
assert os.path.getsize("out/large.pt") == 5
with sqlite3.connect(far / "runs.db") as runs:
    runs.execute("insert into runs values (1)")
for folder in ["many", "out", far / "run"]:
    shutil.rmtree(folder)
    assert not os.path.exists(folder)
"""


def test_python_sees_its_own_writes_and_the_user_does_not(home):
    ending, output = launch(home, sys.executable, "-c", WRITES, prelude=WITHOUT_LANDLOCK)
    assert (ending["code"], output) == (0, "")


def test_compiled_writers_are_redirected_too(home):
    script = """
import os, safetensors.torch, tokenizers, torch
far = os.environ["ELSEWHERE"]
for path in [far + "/old.txt", "out/large.pt"]:
    torch.save(torch.ones(2), path)
    assert torch.load(path).sum() == 2
    safetensors.torch.save_file({"a": torch.ones(2)}, path)
    tokenizers.Tokenizer(tokenizers.models.BPE()).save(path)
"""
    ending, output = launch(home, sys.executable, "-c", script, prelude=WITHOUT_LANDLOCK)
    assert ending["code"] == 0, output


@pytest.mark.parametrize("prelude", ["", WITHOUT_LANDLOCK])
def test_a_wrapper_writes_only_to_the_copy(home, prelude):
    line = (
        'echo a >out/old.txt; cat out/old.txt; echo b >out/large.pt; echo c >"$ELSEWHERE/old.txt"; rm -r out'
    )
    ending, output = launch(home, "sh", "-c", line, prelude=prelude)
    if prelude or subprocess.run([sys.executable, "-c", HAS_LANDLOCK], cwd=PYTHON).returncode:
        assert "too large to copy" in ending["error"]
    else:
        assert output.startswith("a\n") and output.count("Permission denied") == 2


def test_a_wrapper_that_names_the_project_stays_in_the_copy(home):
    project = home / "project"
    lines = [f'cd "{project}"', "echo a >~/project/out/old.txt", "cat out/old.txt", "echo ${HOME}/project2"]
    (project / "run.sh").write_text("\n".join(lines))
    prelude = (
        f"import os; os.environ['HOME'] = '{home}'; {WITHOUT_LANDLOCK}; diff.SHELL = diff.re.compile('^$')"
    )
    assert launch(home, "sh", "run.sh", prelude=prelude)[1].split() == ["a", f"{project}2"]


def test_a_server_gets_downloads_and_no_uploads(home):
    requests = []

    class Tracker(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.command)
            self.send_response(204)
            self.end_headers()

        do_POST = do_PUT = do_GET

    server = http.server.HTTPServer(("127.0.0.1", 0), Tracker)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    (home / "project/wandb.py").write_text("def init(mode): print(mode)")
    script = f"""
import httpx, requests, urllib.request, wandb
url = "http://127.0.0.1:{server.server_port}/log"
wandb.init(mode="online")
print(requests.get(url).status_code, requests.post(url, json={{"loss": 1}}).status_code)
print(urllib.request.urlopen(url, b"loss").status)
httpx.put(url, content=b"weights")
"""
    _, output = launch(home, "env", "no_proxy=127.0.0.1", "PYTHONSAFEPATH=", sys.executable, "-c", script)
    server.shutdown()
    assert requests == ["GET"], output
    assert output.startswith("disabled\n204 200\n200\n") and "upload nothing" in output


def test_a_revision_takes_the_place_of_files_folders_and_links(home):
    checkout = home.parent / "checkout"
    for name in ["link/run/tracked", "many/7", "out"]:
        (checkout / name).parent.mkdir(parents=True, exist_ok=True)
        (checkout / name).write_text(f"{name} ")
    base = {
        "checkout": str(checkout),
        "changed": ["out/old.txt", "out", "link/run/tracked", "many/7", "many/8"],
    }
    script = """
import os
print(*(open(name).read() for name in ["link/run/tracked", "many/7", "out"]), len(os.listdir("many")))
"""
    _, output = launch(home, sys.executable, "-c", script, prelude=WITHOUT_LANDLOCK, base=base)
    assert output.split() == ["link/run/tracked", "many/7", "out", "2000"]


@pytest.fixture
def code_of(tmp_path, monkeypatch):
    """Checks a revision's run that has loaded a file, which it may have built with the files beside it."""

    def check(loaded, changed, text="new", built=None):
        view, note = View(str(tmp_path / "run/view"), []), tmp_path / "run/changed"
        write(tmp_path, {loaded: text, f"project/{changed}": text})
        write(tmp_path, {"run/changed": json.dumps([str(tmp_path / "project"), [changed]])})
        view.link_entries("/", view.root)
        for name, content in (built or {}).items():
            write(tmp_path, {name: content.format(real=tmp_path, view=view.root + str(tmp_path))})
            os.utime(tmp_path / name, (note.stat().st_mtime + 1,) * 2)
        monkeypatch.setitem(sys.modules, "loaded", SimpleNamespace(__file__=str(tmp_path / loaded)))
        return check_code(note, view)

    return check


@pytest.mark.parametrize(
    ("loaded", "changed", "is_stale"),
    [
        ("site-packages/mine/loss.py", "src/mine/loss.py", True),
        ("site-packages/other/loss.py", "src/mine/loss.py", False),
        ("project/fused.so", "fused.cu", True),
        ("project/fused.so", "train.py", False),
    ],
)
def test_an_installed_or_built_copy_is_not_the_revision(tmp_path, code_of, loaded, changed, is_stale):
    assert code_of(loaded, changed)["escaped"] == [str(tmp_path / loaded)] * is_stale


@pytest.mark.parametrize(
    ("changed", "text", "is_unbuilt"),
    [
        ("csrc/loss.cu", "\0loss.cu\0", True),
        ("csrc/loss.h", "", True),
        ("setup.py", "setup(ext_modules=[])", True),
        ("setup.py", "setup()", False),
        ("train.py", "", False),
    ],
)
def test_an_installed_extension_is_not_built_from_the_revision(code_of, changed, text, is_unbuilt):
    assert code_of("site-packages/_fused.so", changed, text)["unbuilt"] == [changed] * is_unbuilt


@pytest.mark.parametrize(
    ("built", "is_unbuilt"),
    [
        ({"run/a.so": "\0loss.c\0"}, False),
        ({"run/a.so": "\0other_loss.c\0"}, True),
        ({"run/a.so": "", "run/.ninja_deps": "{view}/project/loss.c"}, False),
        ({"run/a.so": "\0loss.c\0", "run/.ninja_deps": "{real}/project/loss.c"}, True),
    ],
)
def test_an_extension_that_the_run_compiles_stands_for_its_own_sources(code_of, built, is_unbuilt):
    assert code_of("run/a.so", "loss.c", built=built)["unbuilt"] == ["loss.c"] * is_unbuilt


def test_a_compiler_finds_the_folder_that_python_made_for_a_first_extension(home, monkeypatch):
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(home / "never-used"))
    script = """import os, subprocess
os.makedirs(folder := os.environ["TORCH_EXTENSIONS_DIR"] + "/fused"); subprocess.run("true", cwd=folder)"""
    ending, output = launch(home, sys.executable, "-c", script)
    assert ending["code"] == 0, output


def test_no_process_is_left(home):
    _, output = launch(
        home,
        sys.executable,
        "-c",
        "import subprocess as s; print(s.Popen(['sleep', '99'], start_new_session=True).pid)",
    )
    with pytest.raises(ProcessLookupError):
        os.kill(int(output), 0)


def distance(a, b):
    return float((sketch(a) - sketch(b))[:SUMS].square().mean().sqrt())


@pytest.mark.parametrize("where", [(slice(None), slice(None)), (slice(None), 5), (7, slice(None)), (-1, -1)])
def test_a_sketch_estimates_the_distance_wherever_it_lies(where):
    a = torch.randn(PIECE // 1024 + 10, 1024, generator=torch.Generator().manual_seed(0))
    b = a.clone()
    b[where] += 1e-3
    assert distance(a, b) == pytest.approx(float((a - b).norm()), rel=0.4)


def test_a_sketch_sees_order_and_not_layout():
    a = torch.arange(64.0).view(8, 8)
    assert distance(a, a.T.contiguous().T) == distance(a, a.to_sparse()) == 0
    assert distance(a, a.flip(0)) > 100


def test_noise_leaves_the_generators_alone_and_never_changes():
    """Golden files depend on these values."""
    state = torch.get_rng_state()
    values = noise(torch.empty(100, 100), 3, 1)
    assert torch.equal(state, torch.get_rng_state())
    assert float(values.std()) == pytest.approx(1, abs=0.03)
    assert not torch.equal(values, noise(values, 3, 2))
    assert float(sketch(values)[0]) == pytest.approx(-87.81592)


def moved(recording):
    """For each trained tensor, the steps at which it was updated."""
    trained = [tensor for tensor in recording["tensors"] if tensor["role"] == "trained"]
    return [[any(row[:SUMS]) for row in decode(tensor["updates"])] for tensor in trained]


def test_optimizers_that_take_turns():
    def train():
        models = [torch.nn.Linear(2, 1, bias=False) for _ in range(2)]
        optimizers = [torch.optim.Adam(model.parameters()) for model in models]
        for turn in [0, 0, 1, 0, 0, 1]:
            models[turn](torch.randn(2)).backward()
            optimizers[turn].step()

    assert moved(record(train, THREE_STEPS)) == [[True, True, True], [False, True, False]]


def test_sparse_gradients_a_scripted_model_and_a_bare_tensor():
    def train():
        table, scale = torch.nn.Embedding(9, 4, sparse=True), torch.ones(1, requires_grad=True)
        layer = torch.jit.script(
            torch.nn.Sequential(torch.nn.Dropout(0.1), torch.nn.Linear(4, 1, bias=False))
        )
        optimizers = [
            torch.optim.SparseAdam(table.parameters()),
            torch.optim.SGD([scale, *layer.parameters()]),
        ]
        while True:
            (scale * layer(table(torch.arange(4)))).sum().backward()
            for optimizer in optimizers:
                optimizer.step()
                optimizer.zero_grad()

    assert moved(record(train, THREE_STEPS)) == [[True] * 3] * 3


def test_a_line_search_is_noted():
    def train():
        model = torch.nn.Linear(2, 1)
        optimizer = torch.optim.LBFGS(model.parameters(), max_iter=2)

        def closure():
            optimizer.zero_grad()
            (loss := model(torch.randn(2)).square()).backward()
            return loss

        while True:
            optimizer.step(closure)

    assert record(train, THREE_STEPS)["hasSearched"]


def test_a_cast_by_hand_sets_the_precision():
    def train():
        weight = torch.ones(4, requires_grad=True)
        optimizer = torch.optim.SGD([weight])
        while True:
            weight.bfloat16().square().float().sum().backward()
            optimizer.step()

    recording = record(train, THREE_STEPS)
    assert (recording["precision"], recording["fp32Steps"]) == ("bf16", 0)


def test_training_without_an_optimizer_is_stopped():
    def train():
        weight = torch.ones(1, requires_grad=True)
        while True:
            weight.sum().backward()

    with pytest.raises(RuntimeError, match="no torch"):
        record(train, THREE_STEPS)
