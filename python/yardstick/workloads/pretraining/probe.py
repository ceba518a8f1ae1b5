"""The memory probe of a built-in or a user's model, on random data."""

import copy
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from yardstick.parallel.ranks import Ranks
from yardstick.plan import Json, Plan, Pretrained, Probe, UserSource
from yardstick.probes.memory import Passes, Subject
from yardstick.train.engine import attention_for
from yardstick.train.precision import training_precision
from yardstick.workloads.pretraining.engines.plain import logits_of
from yardstick.workloads.pretraining.models.build import build_model, model_vocab
from yardstick.workloads.pretraining.models.gpt import Gpt
from yardstick.workloads.pretraining.models.llama import Llama
from yardstick.workloads.pretraining.models.resnet import CLASSES, IMAGE_SHAPE

PIECES = 32


class LeanCrossEntropy(torch.autograd.Function):
    """Overwrites the logits (rows, classes) with their gradient, and makes no fp32 copy of them all.

    Eager PyTorch holds three such copies, 5 GB for GPT-2 at batch 8, which no compiled trainer does.
    They would hide the optimizer's share of the peak.
    """

    @staticmethod
    def forward(ctx: Any, logits: Tensor, targets: Tensor) -> Tensor:
        ctx.gradient = logits.detach()
        total = logits.new_zeros((), dtype=torch.float32)
        for piece, wanted in zip(logits.data.chunk(PIECES), targets[:, None].chunk(PIECES), strict=True):
            log_p = piece.float().log_softmax(1)
            chosen = log_p.gather(1, wanted)
            total -= chosen.sum()
            piece.copy_(log_p.exp_().scatter_(1, wanted, chosen.exp() - 1).div_(len(logits)))
        return total / len(logits)

    @staticmethod
    def backward(ctx: Any, weight: Tensor) -> tuple[Tensor, None]:
        gradient, ctx.gradient = ctx.gradient, None
        return gradient.mul_(weight), None


def random_passes(vocab: int, probe: Probe, model: nn.Module, ranks: Ranks, create_graph: bool) -> Passes:
    batch, device = probe.batch // ranks.size, next(model.parameters()).device
    if probe.model == "resnet50":
        inputs, targets = torch.randn(batch, *IMAGE_SHAPE), torch.randint(vocab, (batch,))
    else:
        inputs, targets = torch.randint(vocab, (2, batch, probe.context))
    cross_entropy = F.cross_entropy if create_graph else LeanCrossEntropy.apply

    def forward() -> Tensor:
        with training_precision(model), attention_for(create_graph):
            logits = logits_of(model(inputs.to(device))).flatten(0, -2)
        return cross_entropy(logits, targets.flatten().to(device))

    def passes() -> Tensor:
        model.zero_grad()
        loss = ranks.forward(forward)
        loss.backward(create_graph=create_graph)
        return loss.detach()

    return passes


def _with_one_block(model: nn.Module) -> nn.Module:
    shortened = {id(model.blocks): copy.deepcopy(model.blocks[:1])} if isinstance(model, Gpt | Llama) else {}
    return copy.deepcopy(model, shortened)


def random_subject(probe: Probe, corpus_vocab: int | None, device: torch.device) -> Subject:
    """A built-in model keeps its own vocabulary."""
    spec = probe.model
    assert not isinstance(spec, Pretrained)
    name, vocab = (spec.label, corpus_vocab) if isinstance(spec, UserSource) else (spec, None)
    build = partial(build_model, spec, vocab, probe.context, seed=0)
    passes = partial(random_passes, CLASSES if spec == "resnet50" else model_vocab(spec, vocab))
    return Subject(probe, name, device, build, passes, _with_one_block if isinstance(spec, str) else None)


def open_subject(plan: Plan, task: Json, device: torch.device) -> Subject:
    corpus = plan.corpus(task)
    return random_subject(plan.probe(task), corpus.vocab if corpus else None, device)
