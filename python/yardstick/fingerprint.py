"""Hashes the code behind import paths without running it: `python -m yardstick.fingerprint a.b.C ...`."""

import ast
import hashlib
import json
import sys
from importlib.util import find_spec
from pathlib import Path

CODE_SUFFIXES = {".py", ".so", ".pyd", ".cu", ".cpp"}


def _places_of(package: str) -> list[Path]:
    """A top-level package's folders, or its one file."""
    try:
        spec = find_spec(package)
    except (ImportError, ValueError):
        return []
    if spec is None or package in sys.stdlib_module_names or package == "yardstick":
        return []
    file = [spec.origin] if spec.origin and spec.has_location else []
    return list(map(Path, spec.submodule_search_locations or file))


def _files_in(place: Path, package: str) -> dict[str, Path]:
    """Its code, by paths that do not depend on where it is installed."""
    if place.is_file():
        return {package: place}
    files = (file for file in place.rglob("*") if file.suffix in CODE_SUFFIXES and file.is_file())
    return {f"{package}/{file.relative_to(place).as_posix()}": file for file in files}


def _imported_packages(source: bytes) -> set[str]:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return set()
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    return {name.partition(".")[0] for name in names}


def fingerprint(path: str) -> str | None:
    """Covers the path's whole package, and the user's own helpers that it imports."""
    packages, hashes = [path.partition(".")[0]], {}
    for package in packages:
        places = _places_of(package)
        is_own = not any({"site-packages", "dist-packages"} & set(place.parts) for place in places)
        for place in places if is_own or package == packages[0] else ():
            for name, file in _files_in(place, package).items():
                hashes[name] = hashlib.sha256(source := file.read_bytes()).hexdigest()
                if is_own and file.suffix == ".py":
                    packages += _imported_packages(source) - set(packages)
    return hashlib.sha256(json.dumps(hashes, sort_keys=True).encode()).hexdigest()[:16] if hashes else None


if __name__ == "__main__":
    print(json.dumps({path: found for path in sys.argv[1:] if (found := fingerprint(path))}))
