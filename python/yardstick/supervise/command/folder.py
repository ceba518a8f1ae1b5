"""The folder that a command runs in: the project, or an overlay if the run needs other files."""

import json
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from yardstick.errors import InputError
from yardstick.plan import REWRITE, Command

CODE = {".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".bash", ".R", ".jl", ".rb", ".lua"}
MARK = ".made"  # the suffix of a file beside an overlay


class Place(NamedTuple):
    """`copy` stands for `top`, which is the project or the repository that holds it."""

    project: Path
    top: Path
    copy: Path

    @property
    def cwd(self) -> Path:
        return self.copy / self.project.relative_to(self.top)

    @property
    def is_overlay(self) -> bool:
        return self.copy != self.top

    def redirect(self, arg: str) -> str:
        """An absolute path to a file of the project means its copy."""
        named = Path(os.path.realpath(arg)) if os.path.isabs(arg) and "\0" not in arg else self.top
        copied = self.copy / named.relative_to(self.top) if named.is_relative_to(self.top) else self.copy
        return str(copied) if self.is_overlay and os.path.isfile(copied) else arg


def listed_files(command: Command) -> dict[Path, Path]:
    """The stored copy of each of the study's `files`, by its path in the project."""
    if command.files is None:
        return {}
    if not command.files.is_dir():
        raise InputError(f"{command.files}, which holds the command's files, is missing. {REWRITE}")
    return {path.relative_to(command.files): path for path in _entries(command.files) if path.is_file()}


def prepare_place(study: Path, overlay: Path, command: Command) -> Place:
    link, listed = study / ".work" / "project", listed_files(command)
    project = link.resolve() if link.is_dir() else study

    def is_same(name: Path) -> bool:
        with suppress(OSError):
            return (project / name).read_bytes() == listed[name].read_bytes()
        return False

    if command.revision:
        top = _copy_revision(overlay, project, study / f".work/revisions/{command.revision['commit']}")
    elif all(map(is_same, listed)):
        return Place(project, project, project)
    else:
        top = project
        _link_project(overlay, project, listed, command.command)
    # All that we put there gets one time, by which `clear_overlay` tells it from what the script wrote.
    made = (int(time.time()) - 10,) * 2
    overlay.with_suffix(MARK).touch()
    for path in [*_entries(overlay), overlay.with_suffix(MARK)]:
        os.utime(path, made, follow_symlinks=False)
    return Place(project, top, overlay)


def _copy_revision(overlay: Path, project: Path, checkout: Path) -> Path:
    """The revision's files, with links to what git does not track. Returns the top of the working tree."""
    if not checkout.is_dir():
        raise InputError(f"{checkout}, which holds the files of an arm's revision, is missing. {REWRITE}")
    about = json.loads(checkout.with_suffix(".json").read_bytes())
    top = [project, *project.parents][about["prefix"].count("/")]
    shutil.copytree(checkout, overlay, symlinks=True)
    for name in about["links"]:
        (overlay / name).parent.mkdir(parents=True, exist_ok=True)
        (overlay / name).unlink(missing_ok=True)
        (overlay / name).symlink_to(top / name)
    return top


def _link_project(overlay: Path, project: Path, listed: dict[Path, Path], args: list[str]) -> None:
    """The project as links, with copies of the listed files.

    An interpreter follows a link to a script, and then imports from beside its target. So the scripts that
    the command names are copied too, as is the code beside them and beside the listed files.
    """
    named = [Path(arg) for arg in args if os.path.isfile(project / arg) and Path(arg).suffix in CODE]
    inside = [name for name in named if not name.is_absolute() and ".." not in name.parts]
    folders = {folder for name in [*listed, *inside] for folder in name.parents}
    for folder in sorted(folders):
        (overlay / folder).mkdir(parents=True)
        for entry in (project / folder).iterdir() if (project / folder).is_dir() else ():
            name = folder / entry.name
            if name in listed or name in folders or entry.name == "__pycache__":
                continue
            if entry.is_file() and entry.suffix in CODE:
                shutil.copy(entry, overlay / name)
            else:
                (overlay / name).symlink_to(entry)
    for name, stored in listed.items():
        content = stored.read_bytes()
        (overlay / name).write_bytes(content)
        if content.startswith((b"#!", b"\x7fELF")) or os.access(project / name, os.X_OK):
            (overlay / name).chmod(0o755)


def _entries(folder: Path) -> list[Path]:
    """Its files and links. No link is followed."""
    found = (Path(parent, name) for parent, folders, files in os.walk(folder) for name in folders + files)
    return [path for path in found if path.is_symlink() or not path.is_dir()]


def clear_overlay(overlay: Path) -> None:
    """Takes out what we put there, and leaves what the script wrote."""
    mark = overlay.with_suffix(MARK)
    for path in _entries(overlay) if mark.exists() else ():
        if path.lstat().st_mtime == mark.stat().st_mtime or path.parent.name == "__pycache__":
            with suppress(OSError):
                path.unlink()
    mark.unlink(missing_ok=True)
    for folder, _, _ in os.walk(overlay, topdown=False):
        with suppress(OSError):
            os.rmdir(folder)
