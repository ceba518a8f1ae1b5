"""`python -m yardstick.fit`: a request on standard input, and its rows as the last line of output.

`src/launch/fit.ts` documents both.
"""

import gc
import json
import sys
from dataclasses import fields

from yardstick.errors import InputError
from yardstick.fit.estimate import CUDA_CONTEXT, FRAGMENTATION, GB, SPLIT_BLOCKS, Arm, Estimate
from yardstick.fit.models import Model
from yardstick.plan import Json, Lora, OptimizerSpec, snake_case

# transformers imports these wherever they are installed, which takes seconds. A None hides a module.
UNUSED = ("scipy", "sklearn", "torchao", "torchaudio", "torchvision")


def read_arm(raw: Json) -> Arm:
    names = {field.name for field in fields(OptimizerSpec)}
    spec = {snake_case(key): value for key, value in raw["optimizer"].items() if snake_case(key) in names}
    return Arm(raw["name"], OptimizerSpec(**spec), Lora(**raw["lora"]) if raw.get("lora") else None)


def answer(request: Json) -> Json:
    model = Model(request["model"], request["context"], request.get("config"))
    parameters = sum(parameter.numel() for parameter in model.module.parameters())
    rows = []
    for arm in sorted(map(read_arm, request["arms"]), key=lambda arm: arm.lora is not None):
        for checkpointing in (False, True):
            estimate = Estimate(model, arm, checkpointing, request["gpus"], request["accumulate"])
            rows += [
                {
                    "arm": arm.name,
                    "lora": arm.lora is not None,
                    "checkpointing": checkpointing,
                    "gpuGb": size,
                    "maxBatch": estimate.max_batch(size * GB),
                    "stateBytes": estimate.state,
                    "weightBytes": estimate.weights,
                    "gradientBytes": estimate.gradients,
                    "optimizerBytes": estimate.optimizer,
                    "peakBytes": estimate.peak(1),
                    "neededBytes": estimate.needed(1),
                }
                for size in request["gpuGb"]
            ]
    context = CUDA_CONTEXT * min(request["gpus"], 2)
    allowance = {"contextBytes": context, "fragmentation": FRAGMENTATION, "splitBlocks": SPLIT_BLOCKS}
    return {"parameters": parameters, "positions": model.positions, "allowance": allowance, "rows": rows}


if __name__ == "__main__":
    gc.disable()  # it would take seconds, and find little
    sys.modules.update(dict.fromkeys(UNUSED))  # type: ignore[arg-type]
    try:
        print(json.dumps(answer(json.load(sys.stdin))))
    except InputError as error:
        print(json.dumps({"refusal": str(error)}))
    gc.freeze()  # nor need it search on the way out
