"""What a run may have read out of the observer's sight: through a shell, native code or another language."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from yardstick.supervise.command.folder import CODE
from yardstick.supervise.command.observation import Observation

SETTINGS = {".json", ".yaml", ".yml", ".toml", ".cfg", ".ini", ".gin"}
# Data that libraries open in C, C++ or Rust.
NATIVE = re.compile(
    r"\.(parquet|arrow|feather|h5|hdf5|nc|mdb|tfrecords?|safetensors|jpe?g|png|wav|flac|mp4)$"
)
SKIPPED = re.compile(r"(node_modules|__pycache__|wandb|mlruns|\.(?!env$).*|.*\.(md|html|ipynb))$")
IN_STUDY = r"sources|runs|probes|notebooks|(study|study\.schema|inputs|plan|history|verdicts)\.json"
IN_EXPORT = r"yardstick|HOW-TO-RUN\.txt|requirements\.txt|job\.sh|.*\.tasks"
OURS = {"study.json": IN_STUDY, "plan.json": IN_STUDY, "HOW-TO-RUN.txt": IN_EXPORT}  # by the file beside them
MAX_TEXT_BYTES = 1 << 20


def is_source(path: str) -> bool:
    return Path(path).suffix in CODE | SETTINGS


def _text_of(path: str) -> str:
    with suppress(OSError):
        if os.path.getsize(path) <= MAX_TEXT_BYTES:
            return Path(path).read_text(errors="replace")
    return ""


def _is_shell(path: str) -> bool:
    return path.endswith((".sh", ".bash", "Makefile")) or bool(re.match(r"#!.*sh\b", _text_of(path)))


def _mentioned(text: str, folders: Iterable[str], only: re.Pattern[str] | None = None) -> Iterator[str]:
    """The files that a text names. A variable stands for any name, or for the folder that it starts with."""
    words = set(re.findall(r"[\w./*+~-]+", re.sub(r"\$\{[^}]*\}|\$\w+|\{\w*\}", "*", text)))
    words |= {word.lstrip("*").lstrip("/") for word in words} | ({"Makefile"} if "make" in words else set())
    for word in words:
        if re.search(r"\w", word) and not word.startswith("/*") and (only is None or only.search(word)):
            for folder in folders:
                found = glob.glob(os.path.expanduser(word), root_dir=folder)
                yield from filter(os.path.isfile, (os.path.abspath(Path(folder, each)) for each in found))


def _named_files(words: list[str], cwd: Path) -> set[str]:
    """Those that the arguments of commands name, and that the shell scripts among those name in turn."""
    whole = [os.path.abspath(cwd / each) for word in words for each in (word, word.partition("=")[2])]
    found = list({*filter(os.path.isfile, whole), *_mentioned(" ".join(words), [str(cwd)])})
    for path in found:
        if _is_shell(path):
            code = re.sub(r"(?m)^\s*#.*", "", _text_of(path))
            found += set(_mentioned(code, {str(cwd), os.path.dirname(path)})) - set(found)
    return set(found)


def _is_program(path: str) -> bool:
    """One that would read files of its own, if it ran."""
    if Path(path).suffix in CODE:
        return not _is_shell(path)
    with suppress(OSError), open(path, "rb") as file:
        return file.read(4) == b"\x7fELF" and not Path(path).name.startswith("python")
    return False


def _whole_project(cwd: Path) -> set[str]:
    """All but prose, environments, trackers' folders and hidden files."""
    found, visited = set(), set()
    for parent, folders, files in os.walk(cwd, followlinks=True):
        is_environment = "pyvenv.cfg" in files or "conda-meta" in folders
        if is_environment or os.path.realpath(parent) in visited or _is_ours(Path(parent)):
            folders[:], files = [], []
        visited.add(os.path.realpath(parent))
        folders[:] = [name for name in folders if not SKIPPED.match(name)]
        found |= {os.path.join(parent, name) for name in files if not SKIPPED.match(name)}
    return found


def _is_ours(path: Path) -> bool:
    """What Yardstick writes into a study or an export."""
    return any(
        re.fullmatch(names, each.name) and each.with_name(sign).exists()
        for each in (path, *path.parents[:2])
        for sign, names in OURS.items()
    )


def _without_output(paths: set[str]) -> set[str]:
    """Less logs, a study's own files, and those that Yardstick's output is sent to."""
    for process in psutil.Process().parents() if paths else ():
        with suppress(psutil.Error):
            paths -= {file.path for file in process.open_files() if file.fd in (1, 2)}
    return {path for path in paths if not (path.endswith((".log", ".out", ".err")) or _is_ours(Path(path)))}


def guess_files(run: Observation, args: list[str], opened: set[str]) -> set[str]:
    cwd = run.place.cwd
    named = _named_files([*args, *run.seen["word"]], cwd) - opened
    unseen = (path for path in named if Path(path).is_relative_to(run.place.copy) and _is_program(path))
    if not run.seen["python"] or any(unseen):
        named |= _whole_project(cwd)
    # Native data counts if the code or settings name it, or if it lies in a folder that was listed or given.
    texts = " ".join(_text_of(path) for path in opened if is_source(path))
    given = (os.path.abspath(cwd / arg.rpartition("=")[2]) for arg in args)
    in_sight = {str(cwd), *map(os.path.dirname, [*opened, *run.seen["read many"]])}
    folders = {*run.files("list"), *given} - in_sight
    inside = (str(path) for folder in folders if os.path.isdir(folder) for path in Path(folder).glob("*"))
    return _without_output({*named, *_mentioned(texts, [str(cwd)], NATIVE), *filter(NATIVE.search, inside)})
