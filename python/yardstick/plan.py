"""The plan that TypeScript writes; `src/study/plan.ts` documents each field."""

import json
import re
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, TypeVar

from yardstick.errors import InputError

FORMAT = 1
NUMERICS = 1

Json = dict[str, Any]
T = TypeVar("T")


@dataclass(frozen=True)
class UserSource:
    file: Path
    sha256: str
    factory: str
    args: Json


ModelSpec = str | UserSource


@dataclass(frozen=True)
class OptimizerSpec:
    """All four kinds in one shape. The defaults describe the reference."""

    kind: str = "reference"
    algorithm: str = "adamw"
    implementation: str = "auto"
    weights: str = "fp32"
    momentum: str = "fp32"
    variance: str = "fp32"
    scales: str = "fp16"
    gradient_release: bool = False
    path: str = ""
    args: Json = field(default_factory=dict)
    source: UserSource | None = None

    @property
    def built_in(self) -> bool:
        return self.kind in ("reference", "flash")


@dataclass(frozen=True)
class Recipe:
    steps: int
    batch: int
    context: int
    lr: float
    warmup: int
    accumulate: int = 1
    schedule: str = "constant"
    decay_share: float = 0.0
    clip: float = 1.0
    weight_decay: float = 0.1
    betas: tuple[float, float] = (0.9, 0.95)
    eval_every: int = 0
    eval_batches: int = 30
    sampling: str = "shuffle"
    deterministic: bool = True
    compile: bool = True

    @property
    def step_tokens(self) -> int:
        return self.batch * self.accumulate * self.context


@dataclass(frozen=True)
class Run:
    arm: str
    model: ModelSpec
    optimizer: OptimizerSpec
    recipe: Recipe
    init_seed: int
    data_seed: int
    repeat: int = 0
    time_budget_s: float | None = None


@dataclass(frozen=True)
class Probe:
    variant: str
    model: ModelSpec
    optimizer: OptimizerSpec
    batch: int
    context: int
    full_precision_head: bool = False


class Plan:
    """`plan.json`, with paths resolved against its folder."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.folder = self.path.parent
        self.raw = _read(self.path)
        self.tasks: list[Json] = self.raw["tasks"]

    def run(self, task: Json) -> Run:
        return _fill(Run, task, **self._subjects(task), recipe=_fill(Recipe, task["recipe"]))

    def probe(self, task: Json) -> Probe:
        return _fill(Probe, task, **self._subjects(task))

    def _subjects(self, task: Json) -> Json:
        model, optimizer = task["model"], task["optimizer"]
        source = self._source(optimizer) if optimizer["kind"] == "file" else None
        return {
            "model": model if isinstance(model, str) else self._source(model),
            "optimizer": _fill(OptimizerSpec, optimizer, source=source),
        }

    def _source(self, raw: Json) -> UserSource:
        return _fill(UserSource, raw, file=self.folder / raw["file"])


def _fill(shape: type[T], raw: Json, **parsed: Any) -> T:
    """A dataclass from camelCase JSON."""
    values = {re.sub("[A-Z]", lambda m: "_" + m[0].lower(), key): value for key, value in raw.items()}
    values.update(parsed)
    names = {each.name for each in fields(shape)}  # type: ignore[arg-type]
    return shape(**{name: value for name, value in values.items() if name in names})


def _read(path: Path) -> Json:
    cure = "Write it again with `yardstick export` or `yardstick run`."
    try:
        raw = json.loads(path.read_text(encoding="utf-8-sig"))
        version, names = int(raw["format"]), [str(task["name"]) for task in raw["tasks"]]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not a readable plan ({error!r}). {cure}") from error
    if version > FORMAT:
        raise InputError(f"{path} has format {version}; this version reads {FORMAT}. Upgrade yardstick-kit.")
    if raw.get("numerics") != NUMERICS:
        raise InputError(f"{path} is for numerics version {raw.get('numerics')}, not {NUMERICS}. {cure}")
    for name in names:
        if not re.fullmatch(r"[A-Za-z0-9_-]+", name):
            raise InputError(f"{path}: the task name {name!r} is not a plain file name. {cure}")
    return raw
