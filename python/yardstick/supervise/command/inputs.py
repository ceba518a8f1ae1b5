"""What a run depended on. `src/core/records.ts` describes the entries.

`src/workloads/command/hashes.ts` gives the same hashes and versions, and shares the remembered hashes.
"""

import hashlib
import json
import os
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path

from yardstick.observe.inputs import stamp_of
from yardstick.plan import Json
from yardstick.records import replacing
from yardstick.supervise.child import cache_folder
from yardstick.supervise.command.guess import NATIVE, guess_files, is_source
from yardstick.supervise.command.observation import Observation, from_home

MANY_FILES = 1000  # of one kind in one folder, which then counts as a whole
SMALL_BYTES = 1 << 20  # a larger file's hash is remembered
CHANGED = "changed"  # in place of a hash, when the content that was read is gone


def hash_file(path: str) -> str:
    stamp = stamp_of(path) or [0, 0]
    note = cache_folder() / "hashes" / "-".join(map(str, stamp))
    if stamp[1] > SMALL_BYTES and note.is_file() and (known := note.read_text()):
        return known
    try:
        with open(path, "rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except OSError:
        return CHANGED
    if stamp[1] > SMALL_BYTES:
        with suppress(OSError):
            note.parent.mkdir(parents=True, exist_ok=True)
            note.write_text(found)
    return found


def hash_folder(pattern: str, with_stamps: bool) -> str:
    """Of the names that match `FOLDER/*SUFFIX`, and perhaps their sizes and times."""
    folder, _, suffix = pattern.rpartition("/*")
    names = os.listdir(folder) if os.access(folder, os.R_OK) else []
    stamps = {name: stamp_of(f"{folder}/{name}") for name in names if name.endswith(suffix)}
    lines = [f"{name} {s[1]} {s[2]}" if with_stamps else name for name, s in stamps.items() if s]
    return hashlib.sha256(b"\n".join(sorted(map(os.fsencode, lines)))).hexdigest()[:16]


@cache
def _modules_of(info: Path) -> frozenset[str]:
    """The top-level modules that a `NAME-VERSION.dist-info` folder lists, or else its own name."""
    listings = [path for path in (info / "RECORD", info / "top_level.txt") if path.is_file()]
    lines = listings[0].read_text(errors="replace") if listings else info.name.lower()
    return frozenset(re.findall(r"(?m)^\w+", lines))


def find_packages(run: Observation) -> tuple[list[Json], set[str]]:
    """Their versions; and the files of those that no index gave, whose version says nothing of their code."""
    modules = [Path(run.path_of(path)) for path in run.seen["package"]]
    is_export = (run.work.parent / "HOW-TO-RUN.txt").exists()  # the study's own machine has other packages
    packages: dict[Path, Json] = {}
    files: set[str] = set()
    for site in {module.parent for module in modules}:
        infos = [info for info in site.glob("*-*.*-info") if not (info / "direct_url.json").exists()]
        for module in (module for module in modules if module.parent == site):
            owners = [info for info in infos if module.name.partition(".")[0] in _modules_of(info)]
            for info in owners:
                name, version = info.stem.split("-")[:2]
                seen = version if info.stat().st_ctime_ns <= run.started_ns else CHANGED
                packages[info] = {"kind": "package", "name": name.lower(), "hash": seen}
                packages[info] |= {} if is_export else {"site": from_home(str(site))}
            if not owners and not module.name.startswith(("__editable__", "_virtualenv")):
                files |= {str(path) for path in [module, *module.rglob("*")] if path.suffix in (".py", ".so")}
    return list(packages.values()), files


def _pattern_of(path: str) -> str:
    return f"{os.path.dirname(path)}/*{os.path.splitext(path)[1]}"


class Inputs:
    """Sorts the files of a run that has ended, and notes for later runs what it wrote."""

    def __init__(self, run: Observation, args: list[str]) -> None:
        self.run, self.probed = run, run.files("probe")
        opened = {path: stamp for path, stamp in self.probed.items() if NATIVE.search(path)}
        opened |= run.files("read") | run.files("code")
        self.absent = {path for path, stamp in (self.probed | opened).items() if stamp is None}
        self.written = {path for path, stamp in run.files("write").items() if stamp_of(path) != stamp}
        self.written |= {path for path in self.absent if stamp_of(path) and not is_source(path)}
        self.read = {path: stamp for path, stamp in opened.items() if stamp and path not in self.written}
        self.packages, unversioned = find_packages(run)

        earlier = [json.loads(path.read_bytes()) for path in run.work.glob("written/*.json")]
        self.names_written = {name for each in earlier for name in each["stamps"]}
        self.sources = {tuple(s): each["sources"] for each in earlier for s in each["stamps"].values()}
        # A cache that an earlier run made stands for what that run had read.
        behind = {run.path_of(name) for s in self.read.values() for name in self.sources.get(tuple(s), ())}
        others = (guess_files(run, args, set(opened)) | unversioned | behind) - {*opened, *self.written}
        self.guessed = {path: stamp for path in others if (stamp := stamp_of(path)) and run.name_of(path)}
        self.made = {path for path, s in (self.read | self.guessed).items() if tuple(s) in self.sources}
        self._note_written()

    def _note_written(self) -> None:
        run = self.run
        written = self.written | {path for path, stamp in self.guessed.items() if run.is_new(stamp)}
        if stamps := {run.name_of(path): stamp for path in written if (stamp := stamp_of(path))}:
            sources = [run.name_of(path) for path in set(self.read) - self.made if not path.endswith(".py")]
            with replacing(run.work / "written" / f"{run.folder.name}-{run.started_ns}.json") as file:
                file.write(json.dumps({"stamps": stamps, "sources": sources}).encode())

    def _file(self, path: str) -> Json:
        run, stamp = self.run, self.read.get(path) or self.guessed[path]
        made, is_known = path in self.made or run.is_new(stamp), True
        if path in self.guessed:  # it may have been read before it changed
            is_known = not run.is_new(stamp) or run.name_of(path) in self.names_written
        elif (now := stamp_of(path)) != stamp:  # by the user, or by the run's native code
            made, is_known = made or now is None or not is_source(path), False
        found = hash_file(path) if is_known else CHANGED
        optional = path in self.probed and stamp[1] <= SMALL_BYTES
        return run.entry("file", path, found, made=made, optional=optional, guessed=path in self.guessed)

    def entries(self, in_haste: bool) -> list[Json]:
        """`in_haste` leaves out the large files."""
        run, files = self.run, self.read | self.guessed
        files = {path: stamp for path, stamp in files.items() if stamp[1] <= SMALL_BYTES or not in_haste}
        counts = Counter(map(_pattern_of, self.guessed))
        whole = {*run.files("read many"), *(pattern for pattern, n in counts.items() if n > MANY_FILES)}
        whole |= set(filter(NATIVE.search, run.files("probe many")))
        # A new file among those that it listed and read, such as another shard, would be read too.
        listed = {_pattern_of(path) for path in files if os.path.dirname(path) in run.seen["list"]}
        listed -= {str(run.work.parent / "*.json")}
        made = {path for path, stamp in files.items() if run.is_new(stamp)} | self.made | self.written
        folders = (whole | listed) - set(map(_pattern_of, made))
        sought = (path for path in self.absent - self.written if not os.path.isdir(path) and ":" not in path)
        with ThreadPoolExecutor(8) as threads:
            hashed = threads.map(self._file, sorted(path for path in files if _pattern_of(path) not in whole))
        absent = [run.entry("file", it, None) for it in sorted(sought) if run.name_of(it)[0] not in "/~"]
        kinds = {each: "folder" if each in whole else "listing" for each in sorted(folders)}
        wholes = [run.entry(kind, each, hash_folder(each, kind == "folder")) for each, kind in kinds.items()]
        return [*hashed, *absent, *wholes, *self.packages]
