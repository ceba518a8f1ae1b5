"""Runs many of the benchmark's cases in one process: a line of JSON in, and a line of JSON out."""

import gc
import json
import sys
from functools import partial
from pathlib import Path

import torch
import torch._dynamo
from training import train

sys.path += [str(Path(__file__).parents[3] / folder) for folder in ("python", "python/tests")]

from recording import record

torch.set_num_threads(1)
gc.freeze()  # the recorder collects garbage in each run
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
for line in sys.stdin:
    request = json.loads(line)
    if "case" not in request:
        reply = {
            "device": torch.cuda.get_device_name() if DEVICE == "cuda" else "CPU",
            "torch": torch.__version__,
        }
    elif "hook" in request:
        reply = record(partial(train, **request["case"], device=DEVICE, steps=100), request["hook"])
    else:
        reply = train(**request["case"], device=DEVICE, steps=request["steps"])
    if request.get("case", {}).get("change") == "torch.compile":
        torch.compiler.reset()
    print(json.dumps(reply), flush=True)
