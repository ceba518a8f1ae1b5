"""A model and its training step, for tracing on the meta device and for measuring on a real one."""

import json
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

import torch

from yardstick.parallel.ranks import ALONE
from yardstick.plan import Json, Lora, OptimizerSpec, Pretrained, Probe, Shard
from yardstick.probes.memory import Passes
from yardstick.transforms.checkpointing import blocks_of, recompute_blocks
from yardstick.transforms.lora import add_lora
from yardstick.workloads.pretraining.models.build import meta_model
from yardstick.workloads.pretraining.probe import PIECES, random_passes


class Model:
    """Stepped as the memory probe steps it. Without a `config` it is a built-in one."""

    def __init__(self, name: str, context: int, config: Json | None = None, on_gpu: bool = True) -> None:
        self.on_gpu = on_gpu  # or it is traced in fp32, as on a CPU
        self.traced: dict[object, Any] = {}  # what its estimates have found so far
        self.name, self.context, self.config, self.has_lora = name, context, config or {}, False
        self.module: Any = _load_skeleton(name, config) if config else meta_model(name, None, context)
        self.batch_unit = 1 if config else PIECES  # the lean loss then splits every batch alike
        text = cast(Any, self.module).config.get_text_config() if config else None
        self.positions = max(getattr(text, "max_position_embeddings", None) or 0, 0) or context

    def prepare(self, weights: str, lora: Lora | None) -> None:
        """Adapters cannot be taken off again: arms without them come first."""
        if lora and not self.has_lora:
            with torch.device("meta"):
                self.module, self.has_lora = add_lora(self.module, lora, self.name), True
        assert self.has_lora == bool(lora)
        saved_in_bf16 = "bfloat16" in (self.config.get("dtype"), self.config.get("torch_dtype"))
        for parameter in self.module.parameters():
            is_narrow = weights != "fp32" or (saved_in_bf16 and not parameter.requires_grad)
            if parameter.dtype != (dtype := torch.bfloat16 if is_narrow else torch.float32):
                parameter.data = torch.empty(parameter.shape, dtype=dtype, device="meta")

    def passes(self, batch: int, checkpointing: bool) -> Passes:
        """A pretrained model's rows fill the context, and are all answer."""
        for block in blocks_of(self.module):
            vars(block).pop("forward", None)
        if checkpointing:
            recompute_blocks(self.module)
        probe = Probe("", self.name, OptimizerSpec(), batch, self.context)
        if not self.config:
            with self.module.tokens.device:
                return random_passes(self.module.config.vocab, probe, self.module, ALONE, False)
        from yardstick.workloads.finetuning.engine import AnswerEngine

        vocab = self.module.get_input_embeddings().num_embeddings
        rows = torch.randint(vocab, (1, batch, 1, self.context)).expand(-1, -1, 2, -1)
        return partial(AnswerEngine(self.module, probe.recipe).gradients, rows)


def _load_skeleton(name: str, config: Json) -> Any:
    from yardstick.workloads.finetuning.model import load_skeleton

    with TemporaryDirectory() as folder:
        path = Path(folder, "config.json")
        path.write_text(json.dumps({k: v for k, v in config.items() if k != "auto_map"}))  # no remote code
        return load_skeleton(Pretrained(name, "", files=[Shard(path, "")])).train()
