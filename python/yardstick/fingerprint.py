"""Hashes the code behind import paths without running it: `python -m yardstick.fingerprint a.b.C ...`."""

import ast
import hashlib
import json
import sys
from importlib.util import find_spec
from pathlib import Path

CODE_SUFFIXES = {".py", ".so", ".pyd", ".cu", ".cpp"}


def _files_of(package: str) -> dict[str, Path]:
    """A top-level package's code, by paths that do not depend on where it is installed."""
    try:
        spec = find_spec(package)
    except (ImportError, ValueError):
        return {}
    if spec is None or package in sys.stdlib_module_names or package == "yardstick":
        return {}
    if spec.submodule_search_locations is None:
        return {package: Path(spec.origin)} if spec.origin and spec.has_location else {}
    return {
        f"{package}/{file.relative_to(folder).as_posix()}": file
        for folder in spec.submodule_search_locations
        for file in Path(folder).rglob("*")
        if file.suffix in CODE_SUFFIXES and file.is_file()
    }


def _is_installed(package: str) -> bool:
    try:
        spec = find_spec(package)
    except (ImportError, ValueError):
        return True
    places = [spec.origin or "", *(spec.submodule_search_locations or [])] if spec else []
    return any({"site-packages", "dist-packages"} & set(Path(place).parts) for place in places)


def _imported_packages(source: bytes) -> set[str]:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return set()
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [
        node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module and not node.level
    ]
    return {name.partition(".")[0] for name in names}


def fingerprint(path: str) -> str | None:
    """Covers the path's whole package, and the user's own helpers that it imports."""
    packages = [path.partition(".")[0]]
    seen = set(packages)
    hashes = {}
    for package in packages:
        follow = not _is_installed(package)
        for name, file in _files_of(package).items():
            source = file.read_bytes()
            hashes[name] = hashlib.sha256(source).hexdigest()
            fresh = _imported_packages(source) - seen if follow and file.suffix == ".py" else set()
            seen |= fresh
            packages += [other for other in fresh if not _is_installed(other)]
    return hashlib.sha256(json.dumps(hashes, sort_keys=True).encode()).hexdigest()[:16] if hashes else None


if __name__ == "__main__":
    print(json.dumps({path: found for path in sys.argv[1:] if (found := fingerprint(path))}))
