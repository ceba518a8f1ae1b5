"""A model with its seed's fp32 initial weights. They are drawn on the CPU, so every GPU gets the same."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count

import numpy as np
import torch
from torch import Tensor, nn

from yardstick.errors import InputError
from yardstick.plan import ModelSpec, UserSource
from yardstick.randomness import seed_everything
from yardstick.sources import load_factory
from yardstick.train.weights import pieces
from yardstick.workloads.pretraining.models import gpt, llama
from yardstick.workloads.pretraining.models.gpt import Gpt, GptConfig
from yardstick.workloads.pretraining.models.llama import Llama, LlamaConfig
from yardstick.workloads.pretraining.models.resnet import ResNet50
from yardstick.workloads.pretraining.shards import GPT2_VOCAB

SIZES: dict[str, GptConfig] = {**gpt.SIZES, **llama.SIZES}


def model_vocab(spec: ModelSpec, corpus_vocab: int | None) -> int:
    """The tiny sizes and users' models follow the corpus; the standard sizes keep GPT-2's vocabulary."""
    if isinstance(spec, UserSource):
        return corpus_vocab or GPT2_VOCAB
    return corpus_vocab if spec.endswith("-tiny") and corpus_vocab else SIZES[spec].vocab


def meta_model(name: str, corpus_vocab: int | None, context: int) -> Gpt | Llama:
    size = SIZES[name]
    config = replace(size, vocab=model_vocab(name, corpus_vocab), positions=max(context, size.positions))
    with torch.device("meta"):
        return Llama(config) if isinstance(config, LlamaConfig) else Gpt(config)


def build_model(spec: ModelSpec, corpus_vocab: int | None, context: int, seed: int) -> nn.Module:
    seed_everything(seed)
    if spec == "resnet50":
        return ResNet50()
    if isinstance(spec, UserSource):
        model = load_factory(spec)(vocab=model_vocab(spec, corpus_vocab), context=context, **spec.args)
        if not isinstance(model, nn.Module):
            raise InputError(f"{spec.file}: {spec.factory} gave {type(model).__name__}. Return an nn.Module.")
        return model.float().train()
    ours = meta_model(spec, corpus_vocab, context)
    ours.load_state_dict({name: torch.empty(p.shape) for name, p in ours.named_parameters()}, assign=True)

    def fill(index: int, named: tuple[str, Tensor]) -> None:
        (name, piece), own_seed = named, np.random.SeedSequence([seed, index]).generate_state(1)[0]
        generator = torch.Generator().manual_seed(int(own_seed))
        piece.normal_(*initial_distribution(name, ours.config.layers), generator=generator)

    with ThreadPoolExecutor() as threads:
        list(threads.map(fill, count(), pieces(ours)))
    return ours


def initial_distribution(name: str, layers: int) -> tuple[float, float]:
    """The mean and standard deviation of a parameter's initial values: GPT-2's rule, for both families."""
    if name.endswith("bias"):
        return 0.0, 0.0
    if name.endswith("norm.weight"):
        return 1.0, 0.0
    feeds_residual = name.endswith("_out.weight")
    return 0.0, 0.02 / (2 * layers) ** 0.5 if feeds_residual else 0.02
