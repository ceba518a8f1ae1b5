"""A plain training script that saves at every step. Its arguments are switches, such as `fp16` or `ddp`."""

import copy
import os
import sys

import torch
from torch import nn

on = set(sys.argv[1:])
device = "cuda" if torch.cuda.is_available() else "cpu"
rank, ranks = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
if ranks > 1:
    torch.distributed.init_process_group("gloo")

layers = [nn.Linear(16, 64), nn.LayerNorm(64), nn.GELU(), nn.Dropout(0.1), nn.Linear(64, 64), nn.Tanh()]
model = nn.Sequential(*layers, nn.Linear(64, 4)).to(device)
data = torch.utils.data.TensorDataset(torch.randn(1024, 16), torch.randint(4, (1024,)))
if ranks > 1:
    for tensor in [*model.state_dict().values(), *data.tensors]:
        torch.distributed.broadcast(tensor, 0)
if "bf16-weights" in on:
    model.bfloat16()
average = copy.deepcopy(model).requires_grad_(False) if on & {"ema", "slow-ema"} else None
if "fsdp" in on:
    from torch.distributed.fsdp import fully_shard

    for module in [model[0], model]:
        fully_shard(module)
forward = nn.parallel.DistributedDataParallel(model) if "ddp" in on else model
forward = torch.compile(forward, fullgraph=True) if "compile" in on else forward

matrices, others = ([each for each in model.parameters() if each.dim() == rank] for rank in (2, 1))
groups = [{"params": matrices}, {"params": others, "weight_decay": 0.1 if "decay-all" in on else 0}]
if "muon" in on:
    optimizers = [torch.optim.Muon(matrices, 0.02), torch.optim.AdamW(others, 1e-2)]
else:
    optimizers = [torch.optim.AdamW(groups, 1e-2, weight_decay=0.1, fused="fused" in on)]
scaler = torch.amp.GradScaler(device, 2.0**20, enabled="fp16" in on)
dtype = torch.float16 if "fp16" in on else torch.bfloat16
loader = torch.utils.data.DataLoader(data, 32, num_workers=2 if "workers" in on else 0)

os.makedirs("out", exist_ok=True)
for step, batch in enumerate(loader):
    inputs, labels = (each.chunk(ranks)[rank].to(device) for each in batch)
    parts = 4 if on & {"accumulate", "undivided"} else 1
    for some, scored in zip(inputs.chunk(parts), labels.chunk(parts), strict=True):
        with torch.autocast(device, dtype, enabled=bool(on & {"fp16", "bf16"})):
            logits = forward(some.bfloat16() if "bf16-weights" in on else some)
        loss = nn.functional.cross_entropy(logits.float(), scored, label_smoothing=0.001 * ("smooth" in on))
        scaler.scale(loss / (1 if "undivided" in on else parts)).backward()
    if "clip" in on:
        scaler.unscale_(optimizers[0])
        nn.utils.clip_grad_norm_(model.parameters(), 0.01)
    for optimizer in optimizers:
        torch.compile(optimizer.step)() if "compile-step" in on else scaler.step(optimizer)
    scaler.update()
    model.zero_grad()
    for averaged, weight in zip(average.parameters() if average else [], model.parameters(), strict=False):
        averaged.lerp_(weight.detach(), 0.05 if "slow-ema" in on else 0.1)
    if ranks == 1:
        torch.save(model.state_dict(), os.environ.get("CHECKPOINT", "out/model.pt"))
    if "crash" in on and step == 2:
        raise ValueError("a planted fault")
