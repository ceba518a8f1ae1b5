"""The memory probe of a built-in or a user's model, on random data."""

import copy
import gc
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from yardstick.plan import Json, Plan, Pretrained, Probe
from yardstick.probes.lean_loss import LeanCrossEntropy
from yardstick.probes.memory import Subject
from yardstick.train.engine import attention_for
from yardstick.train.precision import training_precision
from yardstick.workloads.pretraining.engines.plain import logits_of
from yardstick.workloads.pretraining.models.build import build_model, model_vocab
from yardstick.workloads.pretraining.models.gpt import Gpt
from yardstick.workloads.pretraining.models.llama import Llama
from yardstick.workloads.pretraining.models.resnet import CLASSES, IMAGE_SHAPE, ResNet50


class RandomSubject(Subject):
    def __init__(self, probe: Probe, vocab: int | None, device: torch.device, needs: set[str]) -> None:
        spec = probe.model
        assert not isinstance(spec, Pretrained)
        super().__init__(probe, spec if isinstance(spec, str) else spec.label, device, needs)
        self.spec, self.vocab = spec, None if isinstance(spec, str) else vocab

    def build(self) -> nn.Module:
        return build_model(self.spec, self.vocab, self.probe.context, seed=0)

    def warm_up(self, build: Callable[[], nn.Module]) -> None:
        """Load and compile the GPU's kernels on one block of the model, while other probes do the same."""
        if self.device.type != "cuda" or not isinstance(self.spec, str) or self.probe.parallel:
            return
        initial = build()
        shortened = (
            {id(initial.blocks): copy.deepcopy(initial.blocks[:1])}
            if isinstance(initial, Gpt | Llama)
            else {}
        )
        # Gradient release's hooks would keep this copy alive, and add it to the peak.
        optimizer = replace(self.probe.optimizer, gradient_release=False)
        small = replace(self.probe, batch=1, optimizer=optimizer, transform=None)
        RandomSubject(small, None, self.device, self.needs).set_up(copy.deepcopy(initial, shortened))
        del shortened  # which now holds every copy
        gc.collect()
        torch.cuda.synchronize()
        torch.cuda.empty_cache()

    def kept_in_fp32(self, model: nn.Module) -> tuple[nn.Module, ...]:
        return (model.fc,) if isinstance(model, ResNet50) and self.probe.full_precision_head else ()

    def draw(self) -> None:
        batch = self.probe.batch // self.ranks.size
        if isinstance(self.model, ResNet50):
            inputs, targets = torch.randn(batch, *IMAGE_SHAPE), torch.randint(CLASSES, (batch,))
        else:
            vocab = model_vocab(self.spec, self.vocab)
            inputs, targets = torch.randint(vocab, (2, batch, self.probe.context))
        self.inputs, self.targets = inputs, targets.flatten()

    def gradients(self) -> Tensor:
        self.model.zero_grad()
        create_graph = "create_graph" in self.needs

        def compute() -> Tensor:
            with training_precision(self.model), attention_for(create_graph):
                logits = logits_of(self.model(self.inputs.to(self.device))).flatten(0, -2)
            cross_entropy = F.cross_entropy if create_graph else LeanCrossEntropy.apply
            return cross_entropy(logits, self.targets.to(self.device))

        loss = self.ranks.forward(compute)
        loss.backward(create_graph=create_graph)
        return loss.detach()


def open_subject(plan: Plan, task: Json, device: torch.device) -> Callable[[set[str]], Subject]:
    corpus = plan.corpus(task)
    return partial(RandomSubject, plan.probe(task), corpus.vocab if corpus else None, device)
