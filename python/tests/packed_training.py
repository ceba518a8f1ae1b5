"""For `yardstick diff`: trains a small model of each family, by the engine that the argument names."""

import sys
from contextlib import suppress
from dataclasses import replace

import torch
from test_packed import FAMILIES, LONGEST, RECIPE, SAMPLE, batch_of, model_of

from yardstick.workloads.finetuning.engine import AnswerEngine
from yardstick.workloads.finetuning.packed import PackedEngine
from yardstick.workloads.finetuning.packing import Unsuited, check_packing, choose_shapes

RECURRENT = {"mamba": {}, "lfm2": {"layer_types": ["conv", "full_attention"]}}


def engine_of(model, way):
    recipe = replace(RECIPE, clip=0, accumulate=1)
    with suppress(Unsuited):
        if way == "packed":
            check_packing(model, LONGEST)
        if way != "eager":
            return PackedEngine(model, recipe, choose_shapes(SAMPLE, 4, 100), batch_of([2]))
    return AnswerEngine(model, recipe)


models = torch.nn.ModuleDict({name: model_of(name, **own) for name, own in (FAMILIES | RECURRENT).items()})
engines = [engine_of(model, sys.argv[1]) for model in models.values()]
optimizer = torch.optim.AdamW(models.parameters(), 1e-3)
for batch in SAMPLE:
    for engine in engines:
        engine.gradients(batch[None])
    optimizer.step()
