"""The table of workloads, one of which a plan names. No other code asks which one it has.

Parts are named and not imported, since a machine may have one workload's packages only.
"""

import sys
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from yardstick.errors import InputError


@dataclass(frozen=True)
class Kind:
    workload: str = ""  # its subclass of `train.workload.Workload`
    numerics: int = 1
    check: str = ""  # `(plan, tasks, checked)` refuses bad input before any training, and returns notes
    probe: str = ""  # `(plan, task, device)` returns its `probes.memory.Subject`
    supervisor: str = "yardstick.supervise.training:run_training"
    requirements: str = "base"
    reuses_model: bool = False  # a setup's seeds share one model, and with it a CUDA graph
    imports: tuple[str, ...] = ()  # what else a spare worker imports while it waits

    def load(self, part: str) -> Any:
        module, name = part.split(":")
        try:
            return getattr(import_module(module), name)
        except ModuleNotFoundError as error:
            cure = f"Install requirements/{self.requirements}.txt into it, or an export's requirements.txt."
            raise InputError(f"{sys.executable} lacks {error.name}. {cure}") from error


KINDS = {
    "command": Kind(
        supervisor="yardstick.supervise.command.run:run_commands",
        requirements="command",
    ),
    "finetuning": Kind(
        "yardstick.workloads.finetuning.workload:Finetuning",
        check="yardstick.workloads.finetuning.preflight:check_finetuning",
        probe="yardstick.workloads.finetuning.workload:open_subject",
        requirements="finetuning",
        imports=("transformers.modeling_layers", "peft"),
    ),
    "pretraining": Kind(
        "yardstick.workloads.pretraining.workload:Pretraining",
        check="yardstick.workloads.pretraining.preflight:check_pretraining",
        probe="yardstick.workloads.pretraining.probe:open_subject",
        reuses_model=True,
        imports=("yardstick.workloads.pretraining.engines.captured",),
    ),
}
