"""The memory probe of a pretrained model: real training steps, on the data's longest rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn

from yardstick.plan import Json, Plan, Probe
from yardstick.probes.memory import Subject
from yardstick.workloads.finetuning.engine import AnswerEngine
from yardstick.workloads.finetuning.model import load_model, load_skeleton
from yardstick.workloads.finetuning.workload import Finetuning


class PretrainedSubject(Subject):
    def __init__(self, probe: Probe, workload: Finetuning, device: torch.device, needs: set[str]) -> None:
        super().__init__(probe, workload.spec.hf, device, needs)
        self.recipe = replace(self.recipe, clip=0)
        self.pretrained, self.rows = workload.spec, workload.longest_rows(probe.batch, probe.context)
        self.engine: AnswerEngine | None = None
        load_skeleton(workload.spec)  # its imports take seconds, and need not wait for a turn on the GPU

    def build(self) -> nn.Module:
        return load_model(self.pretrained, seed=0)

    def draw(self) -> None:
        self.engine = self.engine or AnswerEngine(self.model, self.recipe)
        self.engine.create_graph, self.engine.ranks = "create_graph" in self.needs, self.ranks

    def gradients(self) -> Tensor:
        assert self.engine is not None
        return self.engine.gradients(self.rows[None])


def open_subject(plan: Plan, task: Json, device: torch.device) -> Callable[[set[str]], Subject]:
    return partial(PretrainedSubject, plan.probe(task), Finetuning.open(plan, task), device)
