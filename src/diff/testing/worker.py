"""Runs many of the benchmark's cases in one process: a line of JSON in, and a line of JSON out."""

import gc
import json
import sys
from pathlib import Path

import torch
import torch._dynamo
from training import train

sys.path.append(str(Path(__file__).parents[3] / "python"))

from yardstick.observe import patches
from yardstick.observe.diff.recorder import Recorder


class Recorded(BaseException):
    pass


def record(case, hook):
    def deliver(step, recording, is_last):
        if is_last:
            raise Recorded(recording)

    Recorder(hook, deliver).install()
    try:
        train(**case, steps=100)
    except Recorded as recorded:
        return recorded.args[0]
    finally:
        while patches.undo:
            patches.undo.pop()()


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
        reply = record({**request["case"], "device": DEVICE}, request["hook"])
    else:
        reply = train(**request["case"], device=DEVICE, steps=request["steps"])
    if request.get("case", {}).get("change") == "torch.compile":
        torch.compiler.reset()
    print(json.dumps(reply), flush=True)
