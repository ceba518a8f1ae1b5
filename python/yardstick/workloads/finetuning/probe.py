"""The memory probe of a pretrained model: real training steps, on the data's longest rows."""

from functools import partial

import torch
from torch import Tensor, nn

from yardstick.parallel.ranks import Ranks
from yardstick.plan import Json, Plan, Probe
from yardstick.probes.memory import Passes, Subject
from yardstick.workloads.finetuning.engine import AnswerEngine
from yardstick.workloads.finetuning.model import load_model, load_skeleton
from yardstick.workloads.finetuning.workload import Finetuning


def _passes(rows: Tensor, probe: Probe, model: nn.Module, ranks: Ranks, create_graph: bool) -> Passes:
    engine = AnswerEngine(model, probe.recipe)
    engine.create_graph, engine.ranks = create_graph, ranks
    return partial(engine.gradients, rows[None])


def open_subject(plan: Plan, task: Json, device: torch.device) -> Subject:
    probe, workload = plan.probe(task), Finetuning.open(plan, task)
    load_skeleton(spec := workload.spec)  # its imports take seconds, and need not wait for a turn on the GPU
    passes = partial(_passes, workload.longest_rows(probe.batch, probe.context))
    return Subject(probe, spec.hf, device, partial(load_model, spec, seed=0), passes)
