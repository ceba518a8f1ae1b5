"""The plan that TypeScript writes; `src/core/plan.ts` documents each field."""

import json
import re
from dataclasses import dataclass, field, fields
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from yardstick.errors import InputError
from yardstick.kinds import KINDS

FORMAT = 2

KNOWN_OPTIMIZERS = ("torch.optim.", "bitsandbytes.optim.", "torchao.optim.")  # keep nothing between runs
PLAN_KEYS = (
    "format workload numerics name metrics accept arms corpus corpora models tasks pool_environments "
    "metric margin"  # of format 1
)
TASK_KEYS = "id name kind scale variant"
REWRITE = "Write it again with `yardstick export` or `yardstick run`."

Json = dict[str, Any]
T = TypeVar("T")


@dataclass(frozen=True)
class UserSource:
    file: Path
    sha256: str
    factory: str
    args: Json

    @property
    def label(self) -> str:
        return f"{self.file.name}:{self.factory}"


@dataclass(frozen=True)
class Shard:
    path: Path
    sha256: str
    tokens: int


@dataclass(frozen=True)
class Lora:
    rank: int
    alpha: float
    dropout: float
    targets: list[str] | None = None
    bits: int | None = None


@dataclass(frozen=True)
class Pretrained:
    hf: str
    revision: str
    trust_remote_code: bool = False
    lora: Lora | None = None
    names: list[str] = field(default_factory=list)  # of its files on the hub
    files: list[Shard] = field(default_factory=list)  # of a folder


ModelSpec = str | UserSource


@dataclass(frozen=True)
class OptimizerSpec:
    """Every kind in one shape. The defaults describe the reference."""

    kind: str = "reference"
    algorithm: str = "adamw"
    implementation: str = "auto"
    weights: str = "fp32"
    momentum: str = "fp32"
    variance: str = "fp32"
    scales: str = "fp16"
    gradient_release: bool = False
    name: str = ""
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
    activation_checkpointing: bool = False
    precision: str | None = None

    @property
    def step_tokens(self) -> int:
        return self.batch * self.accumulate * self.context


@dataclass(frozen=True)
class Windows:
    rows: int
    context: int
    sampling: str
    skip: int = 0


@dataclass(frozen=True)
class Answers:
    pattern: str | None = None
    max_tokens: int | None = None
    scorer: UserSource | None = None


@dataclass(frozen=True)
class Run:
    arm: str
    model: ModelSpec | Pretrained
    optimizer: OptimizerSpec
    recipe: Recipe
    init_seed: int
    data_seed: int
    repeat: int = 0
    time_budget_s: float | None = None
    validation: Windows | None = None
    gpus: int = 1
    parallel: str | None = None
    options: Json = field(default_factory=dict)  # its workload's own settings
    transform: UserSource | None = None

    @property
    def has_user_code(self) -> bool:
        """Code that may keep state anywhere, and so must never see two runs."""
        imported = self.optimizer.kind == "import" and not self.optimizer.path.startswith(KNOWN_OPTIMIZERS)
        return (
            imported or self.optimizer.kind == "file" or UserSource in map(type, (self.model, self.transform))
        )


@dataclass(frozen=True)
class Probe:
    variant: str
    model: ModelSpec | Pretrained
    optimizer: OptimizerSpec
    batch: int
    context: int
    full_precision_head: bool = False
    activation_checkpointing: bool = False
    precision: str | None = None
    gpus: int = 1
    parallel: str | None = None
    transform: UserSource | None = None

    @property
    def recipe(self) -> Recipe:
        own: Json = {"activation_checkpointing": self.activation_checkpointing, "precision": self.precision}
        return Recipe(steps=1, batch=self.batch, context=self.context, lr=1e-4, warmup=0, clip=0, **own)


@dataclass(frozen=True)
class Command:
    command: list[str]
    files: Path | None
    gpus: int | None
    timeout_s: float | None
    revision: Json | None = None
    inject_seed: bool = False
    resume: bool = False


@dataclass(frozen=True)
class CorpusSpec:
    vocab: int
    train: list[Shard]
    val: Shard


@dataclass(frozen=True)
class JobBudget:
    total_s: float
    reserve_s: float
    min_run_s: float


@dataclass(frozen=True)
class Settings:
    checkpoint_every_s: float
    hang_timeout_s: float
    job_budget: JobBudget | None


class Plan:
    """`plan.json`, with paths resolved against its folder. Each part is checked when it is asked for."""

    def __init__(self, path: Path, raw: Json | None = None) -> None:
        self.path = path.resolve()
        self.folder = self.path.parent
        raw = self.raw = raw or _read(self.path)
        self.kind = KINDS[raw.get("workload") or _workload_of_format_1(raw)]
        if (planned := raw.get("numerics")) != self.kind.numerics:
            raise InputError(
                f"{path} is for numerics version {planned!r}, not {self.kind.numerics}. {REWRITE}"
            )
        self.tasks: list[Json] = raw["tasks"]
        budget = raw.get("jobBudget") and self._fill(JobBudget, raw["jobBudget"])
        self.settings = self._fill(Settings, raw, PLAN_KEYS, job_budget=budget)

    def run(self, task: Json) -> Run:
        betas = tuple(task["recipe"].get("betas", Recipe.betas))
        parts = {"recipe": self._fill(Recipe, task["recipe"], betas=betas)} | self._subjects(task)
        windows = task.get("validation") and self._fill(Windows, task["validation"])
        return self._fill(Run, task, f"{TASK_KEYS} role corpus keep_weights", **parts, validation=windows)

    def probe(self, task: Json) -> Probe:
        return self._fill(Probe, task, f"{TASK_KEYS} corpus timeout_s", **self._subjects(task))

    def model(self, task: Json) -> ModelSpec | Pretrained:
        if isinstance(model := task["model"], str):
            return model
        return self._pretrained(model) if "hf" in model else self._source(model)

    def answers(self, task: Json) -> Answers | None:
        if (raw := task.get("options", {}).get("answers")) is None:
            return None
        return self._fill(Answers, raw, scorer=raw.get("scorer") and self._source(raw["scorer"]))

    def command(self, task: Json) -> Command:
        files = self.folder / task["files"] if task.get("files") else None
        return self._fill(Command, task, f"{TASK_KEYS} arm role seed repeat rerun", files=files)

    def corpus(self, task: Json) -> CorpusSpec | None:
        """The task's own, or else the study's."""
        raw = self.raw.get("corpora", {}).get(task["corpus"]) if "corpus" in task else self.raw.get("corpus")
        if raw is None:
            return None
        *train, val = map(self._shard, [*raw["train"], raw["val"]])
        return self._fill(CorpusSpec, raw, "description overlap", train=train, val=val)

    def required_corpus(self, task: Json) -> CorpusSpec:
        if (corpus := self.corpus(task)) is None:
            raise InputError(f"{self.path} has no corpus for {task['name']}. {REWRITE}")
        return corpus

    def _shard(self, raw: Json) -> Shard:
        return self._fill(Shard, raw, "rows", path=self.folder / raw["path"])

    def _pretrained(self, raw: Json) -> Pretrained:
        listed = self.raw.get("models", {}).get(raw["revision"])
        if listed is None:
            raise InputError(f"{self.path} does not list the files of {raw['hf']}. {REWRITE}")
        lora = raw.get("lora") and self._fill(Lora, raw["lora"])
        files = [self._shard(file) for file in listed.get("files", ())]
        return self._fill(Pretrained, raw | listed, lora=lora, files=files)

    def _subjects(self, task: Json) -> Json:
        optimizer, source = task["optimizer"], None
        if optimizer["kind"] not in ("reference", "flash", "named", "import", "file"):
            raise _too_new(self.path, f"an optimizer of kind {optimizer['kind']!r}")
        others = "requires code"
        if optimizer["kind"] == "file":
            source = self._source({key: optimizer[key] for key in ("file", "sha256", "factory", "args")})
            others += " file sha256 factory"
        return {
            "model": self.model(task),
            "transform": task.get("transform") and self._source(task["transform"]),
            "optimizer": self._fill(OptimizerSpec, optimizer, others, source=source),
        }

    def _source(self, raw: Json) -> UserSource:
        return self._fill(UserSource, raw, file=self.folder / raw["file"])

    def _fill(self, shape: type[T], raw: Json, others: str = "", **parsed: Any) -> T:
        """A dataclass from camelCase JSON. `others` names the known keys that it has no field for."""
        names = {each.name for each in fields(shape)}  # type: ignore[arg-type]
        for key in raw:
            if snake_case(key) not in (*names, *others.split()):
                raise _too_new(self.path, f"the key {key!r}")
        values = {snake_case(key): value for key, value in raw.items()} | parsed
        try:
            return shape(**{name: value for name, value in values.items() if name in names})
        except TypeError as error:
            raise InputError(f"{self.path} lacks a key ({error}). {REWRITE}") from error


@cache
def snake_case(key: str) -> str:
    return re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), key)


def _workload_of_format_1(raw: Json) -> str:
    is_command = any(task["kind"] == "command" for task in raw["tasks"])
    return "command" if is_command else "finetuning" if raw.get("models") else "pretraining"


def _too_new(path: Path, what: str) -> InputError:
    cure = "Run it with the version of yardstick-kit that wrote it, or write it again with this one."
    return InputError(f"{path} has {what}, which this version does not know. {cure}")


def _read(path: Path) -> Json:
    try:
        raw = json.loads(path.read_text(encoding="utf-8-sig"))
        version, tasks = int(raw["format"]), [(str(task["name"]), task["kind"]) for task in raw["tasks"]]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not a readable plan ({error!r}). {REWRITE}") from error
    if version > FORMAT:
        raise InputError(f"{path} has format {version}; this version reads {FORMAT}. Upgrade yardstick-kit.")
    if raw.get("workload") not in (None, *KINDS):
        raise _too_new(path, f"the workload {raw['workload']!r}")
    for name, kind in tasks:
        if kind not in ("run", "command", "probe", "split-error"):
            raise _too_new(path, f"a task of kind {kind!r}")
        if not re.fullmatch(r"[A-Za-z0-9_-]+", name):
            raise InputError(f"{path}: the task name {name!r} is not a plain file name. {REWRITE}")
    return raw
