"""The folder that a command runs in."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from yardstick.errors import InputError
from yardstick.plan import REWRITE, Command


def project_folder(study: Path) -> Path:
    link = study / ".work" / "project"
    return link.resolve() if link.is_dir() else study


def listed_files(command: Command) -> dict[Path, Path]:
    """The stored copy of each of the study's `files`, by its path in the project."""
    if command.files is None:
        return {}
    if not command.files.is_dir():
        raise InputError(f"{command.files}, which holds the command's files, is missing. {REWRITE}")
    return {
        path.relative_to(command.files): path for path in sorted(command.files.rglob("*")) if path.is_file()
    }


def changed_files(project: Path, listed: dict[Path, Path]) -> list[Path]:
    def is_same(name: Path) -> bool:
        with suppress(OSError):
            return (project / name).read_bytes() == listed[name].read_bytes()
        return False

    return [name for name in listed if not is_same(name)]


def make_overlay(overlay: Path, project: Path, listed: dict[Path, Path], args: list[str]) -> None:
    """The project as links, with copies of the listed files.

    An interpreter follows a link to a script, and then imports from beside its target. So the scripts that
    the command names are copied too, as is the code beside them and beside the listed files.
    """
    kinds = {name.suffix for name in listed} & {
        ".py",
        ".js",
        ".mjs",
        ".cjs",
        ".ts",
        ".sh",
        ".R",
        ".jl",
        ".rb",
    }
    named = [
        Path(arg) for arg in args if os.path.isfile(project / arg) and Path(arg).suffix in (*kinds, ".sh")
    ]
    inside = [name for name in named if not name.is_absolute() and ".." not in name.parts]
    folders = {folder for name in [*listed, *inside] for folder in name.parents}
    for folder in sorted(folders):
        (overlay / folder).mkdir(parents=True)
        for entry in (project / folder).iterdir() if (project / folder).is_dir() else ():
            name = folder / entry.name
            if name in listed or name in folders:
                continue
            if entry.is_file() and (entry.suffix in kinds or name in inside):
                shutil.copy(entry, overlay / name)
            else:
                (overlay / name).symlink_to(entry)
    for name, stored in listed.items():
        content = stored.read_bytes()
        (overlay / name).write_bytes(content)
        if content.startswith((b"#!", b"\x7fELF")) or os.access(project / name, os.X_OK):
            (overlay / name).chmod(0o755)


def redirect(overlay: Path, project: Path, listed: dict[Path, Path], arg: str) -> str:
    """An absolute path to a listed file means its copy."""
    named = Path(os.path.realpath(arg)) if os.path.isabs(arg) and "\0" not in arg else project
    if named.is_relative_to(project) and (name := named.relative_to(project)) in listed:
        return str(overlay / name)
    return arg


def python_path(overlay: Path, project: Path, changed: list[Path], own: str | None) -> str | None:
    """PYTHONPATH for an overlay. The user's own, or `pip install -e`, would import the working tree."""
    entries = own.split(os.pathsep) if own else []
    for index, entry in enumerate(entries):
        if os.path.isabs(entry) and (real := Path(entry).resolve()).is_relative_to(project):
            entries[index] = str(overlay / real.relative_to(project))
    roots = []
    for name in changed:
        packages = [folder for folder in name.parents[:-1] if (overlay / folder / "__init__.py").is_file()]
        if packages or (name.suffix == ".py" and name.parts[0] == "src"):
            roots.append(str(overlay / (packages[-1].parent if packages else "src")))
    return os.pathsep.join(dict.fromkeys([*entries, *roots])) or None


def remove_tree(folder: Path) -> None:
    """Follows no link, and is not stopped by folders that a script made read-only."""
    if folder.is_symlink() or folder.is_file():
        folder.unlink()
    elif folder.exists():
        for parent, _, _ in os.walk(folder):
            with suppress(OSError):
                os.chmod(parent, 0o700)
        shutil.rmtree(folder)
