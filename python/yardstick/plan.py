"""The plan that TypeScript writes; `src/core/plan.ts` documents each field."""

import json
import re
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any, get_args, get_origin

from yardstick.errors import InputError
from yardstick.kinds import KINDS

FORMAT = 2

KNOWN_OPTIMIZERS = ("torch.optim.", "bitsandbytes.optim.", "torchao.optim.")  # keep nothing between runs
REWRITE = "Write it again with `yardstick export` or `yardstick run`."

Json = dict[str, Any]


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
        return imported or UserSource in map(type, (self.model, self.transform, self.optimizer.source))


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
    job_budget: JobBudget | None = None


TASK_KEYS = "id name kind scale variant"
UNREAD_KEYS = {  # known, but with no field
    Settings: "format workload numerics name metrics accept arms corpus corpora models tasks "
    "pool_environments metric margin",  # the last two in format 1
    Run: f"{TASK_KEYS} role corpus keep_weights",
    Probe: f"{TASK_KEYS} corpus timeout_s",
    Command: f"{TASK_KEYS} arm role seed repeat rerun",
    OptimizerSpec: "requires code file sha256 factory",
    CorpusSpec: "description overlap",
    Shard: "rows tokens",
}


class Plan:
    """`plan.json`, with paths resolved against its folder. Each part is checked when it is asked for."""

    def __init__(self, path: Path, raw: Json | None = None) -> None:
        self.path = path.resolve()
        self.folder = self.path.parent
        raw = self.raw = raw or _read(self.path)
        self.kind = KINDS[raw.get("workload") or _workload_of_format_1(raw)]
        if (planned := raw.get("numerics")) != (ours := self.kind.numerics):
            raise InputError(f"{path} is for numerics version {planned!r}, not {ours}. {REWRITE}")
        self.tasks: list[Json] = raw["tasks"]
        self.settings: Settings = self.parse(Settings, raw)

    def run(self, task: Json) -> Run:
        return self.parse(Run, task)

    def probe(self, task: Json) -> Probe:
        return self.parse(Probe, task)

    def command(self, task: Json) -> Command:
        return self.parse(Command, task)

    def corpus(self, task: Json) -> CorpusSpec | None:
        """The task's own, or else the study's."""
        raw = self.raw.get("corpora", {}).get(task["corpus"]) if "corpus" in task else self.raw.get("corpus")
        return self.parse(CorpusSpec, raw)

    def required_corpus(self, task: Json) -> CorpusSpec:
        if (corpus := self.corpus(task)) is None:
            raise InputError(f"{self.path} has no corpus for {task['name']}. {REWRITE}")
        return corpus

    def parse(self, declared: Any, raw: Any) -> Any:
        """camelCase JSON as the type that is declared for it."""
        options = (declared, *get_args(declared))
        if isinstance(raw, str) and Path in options:
            return self.folder / raw
        if isinstance(raw, list) and (container := get_origin(declared)) in (list, tuple):
            return container(self.parse(options[1], each) for each in raw)
        shape = next(filter(is_dataclass, options), None)
        return self._fill(shape, raw) if shape and isinstance(raw, dict) else raw

    def _fill(self, shape: Any, raw: Json) -> Any:
        if shape in (UserSource, Pretrained) and "hf" in raw:
            if (listed := self.raw.get("models", {}).get(raw["revision"])) is None:
                raise InputError(f"{self.path} does not list the files of {raw['hf']}. {REWRITE}")
            shape, raw = Pretrained, raw | listed
        if shape is OptimizerSpec and raw["kind"] == "file":
            raw = raw | {"source": {key: raw[key] for key in ("file", "sha256", "factory", "args")}}
        elif shape is OptimizerSpec and raw["kind"] not in ("reference", "flash", "named", "import"):
            raise _too_new(self.path, f"an optimizer of kind {raw['kind']!r}")
        types, values = {each.name: each.type for each in fields(shape)}, {}
        for key, value in raw.items():
            if (name := snake_case(key)) in types:
                values[name] = self.parse(types[name], value)
            elif name not in UNREAD_KEYS.get(shape, "").split():
                raise _too_new(self.path, f"the key {key!r}")
        try:
            return shape(**values)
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
