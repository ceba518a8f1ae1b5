"""For `diff`: starts a command in a view of the user's project, and ends all of it once it is recorded.

The order is a line of JSON on standard input, whose closing also ends the command.
"""

from __future__ import annotations

import ctypes
import itertools
import json
import os
import re
import shlex
import shutil
import struct
import sys
import time
from contextlib import suppress
from pathlib import Path
from select import select
from typing import Any

from yardstick.observe import STARTUP, observed
from yardstick.observe.diff.files import CHANGE, View, is_within
from yardstick.observe.launchers import with_launchers
from yardstick.supervise.process import ProcessTree

MOST_ENTRIES, MOST_BYTES, MOST_FILE_BYTES = 2000, 2**28, 2**24
SHELL = re.compile(r"[>|;&]|\b((ba|z)?sh|make)\b")
SCRIPTS = (".sh", ".bash", ".sbatch", ".slurm", "Makefile")
LACKS_HOOK = "its Python lacks the hook. Leave out -I, -E and -S, and add to PYTHONPATH"
# Tools fill these as they would in any run. A tracker's or a trainer's folder beside them is not shared.
CACHES = {
    "HF_HUB_CACHE": "{hf}/hub",
    "HF_XET_CACHE": "{hf}/xet",
    "HF_DATASETS_CACHE": "{hf}/datasets",
    "HF_MODULES_CACHE": "{hf}/modules",
    "TORCH_HOME": "{cache}/torch",
    "TORCH_EXTENSIONS_DIR": "{cache}/torch_extensions",
    "UV_CACHE_DIR": "{cache}/uv",
    "CUDA_CACHE_PATH": "~/.nv",
}


def find_caches() -> dict[str, str]:
    cache = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    hf = os.environ.get("HF_HOME") or f"{cache}/huggingface"
    named = {name: os.environ.get(name) or usual.format(cache=cache, hf=hf) for name, usual in CACHES.items()}
    return {name: os.path.realpath(os.path.expanduser(folder)) for name, folder in named.items()}


def copy_project(view: View, project: str) -> list[str]:
    """Copies small files and folders, so that a wrapper's `>`, `cp` and `rm` meet no link. Gives the rest."""
    folders, linked, room = [project], [], MOST_BYTES
    for folder in folders:
        view.open_folder(folder)
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            if not os.access(entry, os.R_OK) or view.is_shared(entry.path) or entry.name == ".git":
                continue
            below = (name for _, inner, files in os.walk(entry.path) for name in inner + files)
            if entry.is_symlink() or os.path.exists(os.path.join(entry.path, "pyvenv.cfg")):
                continue
            if entry.is_dir() and len([*itertools.islice(below, MOST_ENTRIES), *folders]) < MOST_ENTRIES:
                folders.append(entry.path)
            elif entry.is_file() and entry.stat().st_size <= min(room, MOST_FILE_BYTES):
                room -= entry.stat().st_size
                view.for_writing(entry.path, CHANGE)
            else:
                linked.append(entry.path)
    return linked


def go_back(view: View, project: str, checkout: str, changed: list[str]) -> None:
    """Gives the changed paths the content that they have in the checkout, or none."""
    for path in sorted(changed):  # a folder comes before what is in it
        old, real = os.path.join(checkout, path), project
        for name in path.split("/"):
            view.open_folder(real)
            own = view.root + real
            if os.path.islink(own) or os.path.isfile(own):
                if not os.path.lexists(old):
                    break
                os.unlink(own)  # it stands where the revision has a folder
            os.makedirs(own, exist_ok=True)
            real = os.path.join(real, name)
        else:
            replace(view.root + real, old)


def replace(own: str, old: str) -> None:
    if os.path.islink(own) or os.path.isfile(own):
        os.unlink(own)
    shutil.rmtree(own, ignore_errors=True)
    if os.path.islink(old) or os.path.isfile(old):
        shutil.copy2(old, own, follow_symlinks=False)
        os.utime(own, (time.time() + 2,) * 2, follow_symlinks=False)  # so that no bytecode passes for its own
    elif os.path.isdir(old):
        shutil.copytree(old, own, symlinks=True)


def lead_into(view: View, project: str, text: str) -> str:
    """A shell's text, with the view of the project wherever it names the project."""
    below_home = re.escape(os.path.relpath(project, os.path.realpath(os.path.expanduser("~"))))
    names = rf"{re.escape(project)}|(~|\$HOME|\$\{{HOME\}})/{below_home}"
    starts_a_path = r"""(?<![\w./~})])(?<![\w})]["'])"""
    return re.sub(rf"""{starts_a_path}({names})(?![^/\s"';:)}}&])""", lambda _: view.root + project, text)


def lead_scripts_into(view: View, project: str) -> None:
    """After `cd /the/project`, a wrapper would read the working tree and write to it."""
    for folder, _, names in os.walk(view.root + project):
        for script in (Path(folder, name) for name in names if name.endswith(SCRIPTS)):
            text = "" if script.is_symlink() else os.fsdecode(script.read_bytes())
            if (led := lead_into(view, project, text)) != text:
                script.chmod(script.stat().st_mode | 0o200)
                script.write_bytes(os.fsencode(led))


def forbid_writes(allowed: list[str]) -> bool:
    """Has Linux's Landlock, if it is there, refuse what the view misses: compiled code with a real path."""
    create, add_rule, restrict, no_new_privileges = 444, 445, 446, 38
    libc = ctypes.CDLL(None)
    version = libc.syscall(create, None, 0, 1) if sys.platform == "linux" else 0
    if version < 2:  # the first forbids every move between folders
        return False
    rights = 0x3FF2 | (0x4000 if version > 2 else 0)  # to write, remove, make, move and truncate
    rules = libc.syscall(create, struct.pack("Q", rights), 8, 0)
    for folder in filter(os.path.isdir, allowed):
        libc.syscall(add_rule, rules, 1, struct.pack("=Qi", rights, os.open(folder, os.O_PATH)), 0)
    libc.prctl(no_new_privileges, 1, 0, 0, 0)
    return libc.syscall(restrict, rules, 0) == 0


def has_escaped(out: str) -> bool:
    """Whether the command has loaded torch without the hook. It would then train to its end."""
    for process in Path("/proc").glob("[0-9]*") if not Path(out, "torch").exists() else []:
        with suppress(OSError):
            if is_within(os.readlink(process / "cwd"), out) and "libtorch" in (process / "maps").read_text():
                return not Path(out, "torch").exists()
    return False


def run(order: dict[str, Any]) -> dict[str, Any]:
    out, project, compiled = order["out"], order["project"], order["compiled"]
    shared = {name: folder for name, folder in find_caches().items() if os.path.isdir(folder)}
    caches = [folder for folder in [*shared.values(), compiled] if not is_within(project, folder)]
    temporary = os.path.join(out, "tmp")
    for folder in [temporary, compiled]:
        os.makedirs(folder, exist_ok=True)
    is_locked = forbid_writes([out, "/dev", "/proc", *caches])
    view = View(os.path.join(out, "view"), caches)
    view.link_entries("/", view.root)
    linked = copy_project(view, project)
    if order["base"]:
        go_back(view, project, order["base"]["checkout"], order["base"]["changed"])
    lead_scripts_into(view, project)
    cwd = view.for_writing(order["cwd"], CHANGE)

    def moved(text: str) -> str:
        startup = shlex.quote(STARTUP) if order["command"][1:2] == ["-c"] else STARTUP
        text = re.sub(r"(?<![^\s;])PYTHONPATH=", lambda match: f"{match[0]}{startup}:", text)
        return lead_into(view, project, text)

    environment = {
        "PYTHONHASHSEED": "0",
        **os.environ,
        "PWD": cwd,
        "TMPDIR": temporary,
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONUNBUFFERED": "1",
        # Graphs without dropout must neither reach the user's cache nor be taken from it.
        "TORCHINDUCTOR_CACHE_DIR": compiled,
        "TORCHINDUCTOR_AUTOGRAD_CACHE": "0",
        "TRITON_CACHE_DIR": os.path.join(compiled, "triton"),
    }
    hooks = {"seed": 0, "diff": {**order["hook"], "out": out, "view": view.root, "caches": caches}}
    if order["base"]:
        Path(out, "changed").write_text(json.dumps([project, order["base"]["changed"]]))
        hooks = {"redirect": {"from": project, "to": view.root + project}, **hooks}
    # Ninja goes by files' times, and would give the candidate the revision's build. Nor does it see the view.
    if order["base"] or "TORCH_EXTENSIONS_DIR" not in shared:
        environment["TORCH_EXTENSIONS_DIR"] = os.path.join(out, "extensions")
    command = list(map(moved, order["command"]))
    line = " ".join(command[2:] if command[:2] == ["sh", "-c"] else command)
    if not is_locked and linked and SHELL.search(line):
        cause = f"{linked[0]} is too large to copy, and without Linux's Landlock a shell could write to it"
        return {"code": 1, "error": f"{cause}. Name the Python command itself, not a wrapper"}
    environment = observed(with_launchers(environment, command, Path(out)), hooks)
    with open(os.path.join(out, "output"), "wb") as output:
        tree = ProcessTree(command, environment, out, Path(cwd), stdout=output, stderr=output)
    while (
        not tree.ended.wait(0.1) and not select([sys.stdin], [], [], 0)[0] and not Path(out, "done").exists()
    ):
        if has_escaped(out):
            tree.end()
            return {"code": 1, "error": LACKS_HOOK}
    tree.end()
    return tree.ending


if __name__ == "__main__":
    print(json.dumps(run(json.loads(sys.stdin.readline()))))
