"""What the observer logged of a run, and the names by which its files go on any machine."""

import json
import os
import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from yardstick.observe.inputs import stamp_of
from yardstick.plan import Json
from yardstick.supervise.command.folder import Place

# The system's files, tools' settings and credentials, and compilers' caches.
NO_INPUT = re.compile(
    r"/(proc|sys|dev|etc|run(?!/media)|s?bin|lib\d*)/|.*/torchinductor_[^/]*/"
    r"|/usr/(?!(local/)?(src/|share/[^/]*(data|dict)))"
    r"|~/\.(?!cache/|keras/)|~/\.cache/(yardstick|triton|torch_ext|matplotlib|wandb|huggingface/\w*token)"
)

Stamp = list[int] | None


def from_home(path: str) -> str:
    return re.sub(f"^{re.escape(os.path.expanduser('~'))}/", "~/", path)


class Observation:
    """Of an attempt that has ended, and those that it resumes. `start` was written as it began."""

    def __init__(self, start: Path, study: Path, place: Place) -> None:
        self.folder, self.work, self.place = start.parent, study / ".work", place
        holders = [place.project, *place.project.parents]
        self.root = next((each for each in holders if (each / ".git").exists()), place.project)
        self.started_ns = start.stat().st_ctime_ns  # by the file system's clock
        self.seen: dict[str, dict[str, Stamp]] = defaultdict(dict)
        for log in self.folder.glob("*.jsonl"):
            for line in log.read_bytes().splitlines():
                with suppress(ValueError):  # cut short by a kill
                    kind, text, stamp = json.loads(line)
                    if stamp and self._is_copy(text) and not self.is_new(now := stamp_of(text)):
                        stamp = now  # each attempt gets the same files in a new overlay
                    self.seen[kind].setdefault(text, stamp)

    def _is_copy(self, path: str) -> bool:
        return self.place.is_overlay and Path(os.path.realpath(path)).is_relative_to(self.place.copy)

    def files(self, kind: str) -> dict[str, Stamp]:
        """Each with the stamp that it had when the run first touched it."""
        return {path: stamp for path, stamp in self.seen[kind].items() if self.name_of(path)}

    def is_new(self, stamp: Stamp) -> bool:
        return stamp is not None and stamp[-1] > self.started_ns

    def name_of(self, path: str) -> str:
        """From the project, within its repository; else from the home folder. Empty for what is no input."""
        place, full = self.place, Path(path)
        if place.is_overlay and full.is_relative_to(place.copy):
            full = place.top / full.relative_to(place.copy)
        if full.is_relative_to(self.work) or ".git" in full.parts:
            return ""
        if full.is_relative_to(self.root):
            return os.path.relpath(full, place.project)
        return "" if NO_INPUT.match(name := from_home(str(full))) else name

    def path_of(self, name: str) -> str:
        return os.path.abspath(self.place.cwd / os.path.expanduser(name))

    def entry(self, kind: str, path: str, found: str | None, **flags: bool) -> Json:
        raised = {flag: True for flag, value in (flags | {"copied": self._is_copy(path)}).items() if value}
        return {"kind": kind, "name": self.name_of(path), "hash": found, **raised}
