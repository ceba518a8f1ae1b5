"""An ordinary training loop, with a switch for each of the benchmark's changes."""

import math

import torch
from models import IGNORED, MODELS
from torch import nn
from torch.nn import functional as F

SIZES = {
    "small": {
        "width": 32,
        "layers": 2,
        "vocabulary": 97,
        "length": 16,
        "batch": 8,
        "image": 12,
        "channels": [8, 8, 16],
    },
    "full": {
        "width": 384,
        "layers": 6,
        "vocabulary": 8192,
        "length": 256,
        "batch": 16,
        "image": 64,
        "channels": [64, 64, 64, 128, 128, 256, 256, 512, 512],
    },
}


class AdamWByHand(torch.optim.Optimizer):
    def __init__(self, groups, on, **settings):
        super().__init__(groups, settings)
        self.on = on

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            (beta1, beta2), lr, eps = group["betas"], group["lr"], group["eps"]
            for weight in group["params"]:
                step, mean, square = self.state[weight].get("all", (0, 0, 0))
                step += 1
                mean, square = (
                    beta1 * mean + (1 - beta1) * weight.grad,
                    beta2 * square + (1 - beta2) * weight.grad**2,
                )
                self.state[weight]["all"] = step, mean, square
                if "no bias correction" not in self.on:
                    mean, square = mean / (1 - beta1**step), square / (1 - beta2**step)
                size = (square + eps).sqrt() if "epsilon under the root" in self.on else square.sqrt() + eps
                weight -= lr * (mean / size + group["weight_decay"] * weight)


def make_optimizers(model, kind, on):
    weights = list(model.parameters())[:: -1 if "parameters reversed" in on else 1]
    weights = (
        [each for each in weights if each is not model.head.bias] if "tensor left out" in on else weights
    )
    decay = 5e-4 if kind == "resnet" else 0.1
    groups = [
        {
            "params": [each for each in weights if each.dim() > 1],
            "weight_decay": 0 if "no decay" in on else decay,
        },
        {
            "params": [each for each in weights if each.dim() < 2],
            "weight_decay": decay * ("decay on norms" in on),
        },
    ]
    lr = (0.05 if kind == "resnet" else 1e-3) * (1.02 if "rate 2% higher" in on else 1)
    kernel = (
        {"fused": True}
        if "fused optimizer" in on
        else {"foreach": weights[0].is_cuda != ("foreach switched" in on)}
    )
    adam = {
        "lr": lr,
        "betas": (0.9, 0.99 if "beta2" in on else 0.95),
        "eps": 1e-6 if "Adam epsilon" in on else 1e-8,
    }

    def make(groups):
        if kind == "resnet":
            return torch.optim.SGD(groups, lr, momentum=0.9, nesterov="Nesterov" in on, **kernel)
        if on & {"AdamW by hand", "no bias correction", "epsilon under the root"}:
            return AdamWByHand(groups, on, **adam)
        return (torch.optim.Adam if "Adam for AdamW" in on else torch.optim.AdamW)(groups, **adam, **kernel)

    return [make([group]) for group in groups] if "two optimizers" in on else [make(groups)]


def make_batch(kind, size, step, on):
    step = min(step, 6) if "batch repeated from step 8" in on else step
    generator = torch.Generator().manual_seed(step)
    rows = size["batch"]
    if kind == "resnet":
        labels = torch.randint(10, (2 * rows,), generator=generator)
        patterns = torch.rand(10, 3, size["image"], size["image"], generator=torch.Generator().manual_seed(0))
        inputs = 0.3 * patterns[labels] + 0.7 * torch.rand(2 * rows, *patterns.shape[1:], generator=generator)
    else:
        # Each token follows from the last and a small step, with frequent tokens and rare ones as in text.
        tokens = (torch.rand(rows, size["length"] + 1, generator=generator) ** 4 * size["vocabulary"]).long()
        tokens[:, 1::2] = (tokens[:, :-1:2] * 3 + 1) % size["vocabulary"]
        inputs, labels = (
            tokens[:, :-1],
            (tokens[:, :-1] if "labels not shifted" in on else tokens[:, 1:]).clone(),
        )
        lengths = torch.randint(size["length"] // 4, size["length"] + 1, (rows, 1), generator=generator)
        is_padding = torch.arange(size["length"]) >= lengths - int("last token masked" in on)
        labels[is_padding] = 0 if "padding scored" in on else IGNORED
    if "last row dropped" in on:
        inputs, labels = inputs[:-1], labels[:-1]
    return (inputs.flip(0), labels.flip(0)) if "rows reversed" in on else (inputs, labels)


def summed_loss(logits, labels, on):
    logits, labels = logits.flatten(0, -2).float(), labels.flatten()
    if "chunked loss" in on:
        chunks = zip(logits.chunk(4), labels.chunk(4), strict=True)
        return sum(F.cross_entropy(*chunk, reduction="sum") for chunk in chunks)
    if "loss by hand" in on:
        chosen = logits.gather(1, labels.clamp(min=0)[:, None])[:, 0]
        return ((logits.logsumexp(-1) - chosen) * (labels != IGNORED)).sum()
    logits = logits.softmax(-1) if "softmax twice" in on else logits
    return F.cross_entropy(logits, labels, reduction="sum", label_smoothing=0.01 * ("label smoothing" in on))


def clip(model, on):
    limit = 0.2 if "clip limit" in on else 0.1
    if "clipping by hand" in on:
        norm = torch.stack([each.grad.norm() for each in model.parameters()]).norm()
        for each in model.parameters():
            each.grad *= (limit / (norm + 1e-6)).clamp(max=1)
    elif "no clipping" not in on:
        nn.utils.clip_grad_norm_(model.parameters(), limit)


def train(kind, precision, change, size, device, steps):
    """Gives the losses."""
    on, size = {change}, SIZES[size]
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.manual_seed(0)
    model = MODELS[kind](on, size).to(device)
    if "tensor frozen" in on:
        next(model.parameters()).requires_grad_(False)
    if "half a tensor frozen" in on:
        matrix = [each for each in model.parameters() if each.dim() > 1][2]
        matrix.register_hook(lambda grad: torch.cat([grad[: len(grad) // 2], 0 * grad[len(grad) // 2 :]]))
    if "batch norm in eval mode" in on:
        model.stem.eval()
    optimizers = make_optimizers(model, kind, on)
    forward = nn.Sequential(nn.Identity(), model) if "renamed" in on else model
    forward = torch.compile(model) if "torch.compile" in on else forward

    def rate(step):
        return min(1, (step + 1 + ("warm-up one step ahead" in on)) / 8) * (1 + math.cos(step / 30)) / 2

    schedules = (
        []
        if "schedule by hand" in on
        else [torch.optim.lr_scheduler.LambdaLR(each, rate) for each in optimizers]
    )
    peaks, losses = [group["lr"] for group in optimizers[0].param_groups], []
    for step in range(steps):
        inputs, labels = (each.to(device) for each in make_batch(kind, size, step, on))
        parts, total = 4 if on & {"accumulation", "mean of means", "accumulation undivided"} else 1, 0
        for some, scored in zip(inputs.chunk(parts), labels.chunk(parts), strict=True):
            with torch.autocast(device, torch.bfloat16, enabled=precision == "bf16"):
                logits = forward(some)
            count = (labels != IGNORED).sum() / (parts if "accumulation undivided" in on else 1)
            count = parts * (scored != IGNORED).sum() if "mean of means" in on else count
            loss = summed_loss(logits, scored, on) / count
            (loss * 3 if "loss scaled and unscaled" in on else loss).backward()
            total += loss.detach()
        if "loss scaled and unscaled" in on:
            torch._foreach_div_([each.grad for each in model.parameters()], 3)
        clip(model, on)
        if "schedule by hand" in on:
            for group, peak in zip(optimizers[0].param_groups, peaks, strict=True):
                group["lr"] = rate(step) * peak
        for optimizer in optimizers:
            optimizer.step()
        for schedule in [] if "schedule never stepped" in on else schedules:
            schedule.step()
        if "no zero_grad" not in on:
            model.zero_grad(set_to_none="gradients zeroed in place" not in on)
        if "weights clamped" in on:
            model.head.weight.data.clamp_(-0.03, 0.03)
        losses.append(total)
    return torch.stack(losses).tolist()
