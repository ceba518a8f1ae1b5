"""The installed packages that a run imported."""

import re
from functools import cache
from pathlib import Path

from yardstick.plan import Json
from yardstick.supervise.command.hashes import CHANGED
from yardstick.supervise.command.observation import Observation, from_home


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
