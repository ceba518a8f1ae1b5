"""A model and its training step, for tracing on the meta device and for measuring on a real one."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import nn

from yardstick.plan import Json, Lora, OptimizerSpec, Pretrained, Probe, Recipe, Shard
from yardstick.probes.lean_loss import PIECES
from yardstick.transforms.checkpointing import blocks_of, recompute_blocks
from yardstick.transforms.lora import add_lora
from yardstick.workloads.pretraining.models.build import SIZES
from yardstick.workloads.pretraining.models.gpt import Gpt
from yardstick.workloads.pretraining.models.llama import Llama, LlamaConfig
from yardstick.workloads.pretraining.probe import RandomSubject


class BuiltInModel:
    """Stepped as the memory probe steps it."""

    batch_unit = PIECES  # its loss then splits every batch alike

    def __init__(self, name: str, context: int) -> None:
        self.name, self.context, self.positions = name, context, context
        config = replace(SIZES[name], positions=max(context, SIZES[name].positions))
        with torch.device("meta"):
            self.module: Any = Llama(config) if isinstance(config, LlamaConfig) else Gpt(config)

    def prepare(self, weights: str, lora: Lora | None) -> None:
        _store(self.module, weights, torch.float32)

    def gradients(self, batch: int, checkpointing: bool) -> Callable[[], object]:
        _set_checkpointing(self.module, checkpointing)
        device = self.module.tokens.device
        subject = RandomSubject(
            Probe("", self.name, OptimizerSpec(), batch, self.context), None, device, set()
        )
        subject.model = self.module
        with device:
            subject.draw()
        return subject.gradients


class PretrainedModel:
    """Stepped as fine-tuning steps it, on rows that fill the context and are all answer."""

    batch_unit = 1

    def __init__(self, name: str, context: int, config: Json) -> None:
        from yardstick.workloads.finetuning.model import load_skeleton

        self.name, self.context, self.has_lora = name, context, False
        with TemporaryDirectory() as folder:
            path = Path(folder, "config.json")
            path.write_text(
                json.dumps({k: v for k, v in config.items() if k != "auto_map"})
            )  # no remote code
            self.module = load_skeleton(Pretrained(name, "", files=[Shard(path, "", 0)])).train()
        positions = getattr(self.module.config.get_text_config(), "max_position_embeddings", None)
        self.positions = positions if positions and positions > 0 else context
        self.saved_in_bf16 = "bfloat16" in (config.get("dtype"), config.get("torch_dtype"))

    def prepare(self, weights: str, lora: Lora | None) -> None:
        """Adapters cannot be taken off again: arms without them come first."""
        if lora and not self.has_lora:
            with torch.device("meta"):
                self.module, self.has_lora = add_lora(self.module, lora, self.name), True
        assert self.has_lora == bool(lora)
        _store(self.module, weights, torch.bfloat16 if self.saved_in_bf16 else torch.float32)

    def gradients(self, batch: int, checkpointing: bool) -> Callable[[], object]:
        from yardstick.workloads.finetuning.engine import AnswerEngine

        recipe = Recipe(steps=1, batch=batch, context=self.context, lr=1e-4, warmup=0, clip=0)
        _set_checkpointing(self.module, checkpointing)
        vocab = self.module.get_input_embeddings().num_embeddings
        rows = torch.randint(vocab, (1, batch, 1, self.context)).expand(-1, -1, 2, -1)
        return partial(AnswerEngine(self.module, recipe).gradients, rows)


Model = BuiltInModel | PretrainedModel


def open_model(name: str, context: int, config: Json | None) -> Model:
    return BuiltInModel(name, context) if config is None else PretrainedModel(name, context, config)


def _set_checkpointing(module: nn.Module, on: bool) -> None:
    for block in blocks_of(module):
        vars(block).pop("forward", None)
    if on:
        recompute_blocks(module)


def _store(module: nn.Module, weights: str, frozen: torch.dtype) -> None:
    for parameter in module.parameters():
        dtype = torch.bfloat16 if weights != "fp32" else torch.float32 if parameter.requires_grad else frozen
        if parameter.dtype != dtype:
            parameter.data = torch.empty(parameter.shape, dtype=dtype, device="meta")
