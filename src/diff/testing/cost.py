"""GPT-2 124M on a GPU. It prints a step's time and peak memory: under the recorder, if given `hooked`."""

import sys
import time
from pathlib import Path

import torch
import transformers

if "hooked" in sys.argv:
    sys.path.append(str(Path(__file__).parents[3] / "python"))
    from yardstick.observe.diff.recorder import Recorder

    Recorder({"steps": 100}, lambda *_: None).install()

model = transformers.GPT2LMHeadModel(transformers.GPT2Config()).cuda()
optimizer, times = torch.optim.AdamW(model.parameters(), 6e-4), []
for _ in range(20):
    tokens = torch.randint(50257, (8, 1024), device="cuda")
    with torch.autocast("cuda", torch.bfloat16):
        loss = model(tokens, labels=tokens).loss
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    torch.cuda.synchronize()
    times.append(time.perf_counter())
seconds, peak = (times[-1] - times[3]) / 16, torch.cuda.max_memory_allocated() / 2**30
print(f"{torch.cuda.get_device_name()}: {seconds:.3f} s a step, {peak:.2f} GiB", flush=True)
