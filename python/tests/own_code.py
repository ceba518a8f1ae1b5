"""Models and optimizers as users write them."""

import random
from collections import deque

import numpy as np
import torch
from torch import nn


class Recurrent(nn.Module):
    def __init__(self, vocab, context):
        super().__init__()
        self.embed = nn.Embedding.from_pretrained(torch.tensor(np.random.randn(vocab, 8)), freeze=False)
        self.body, self.head, self.unused = (
            nn.LSTM(8, 8, batch_first=True),
            nn.Linear(8, vocab),
            nn.Linear(2, 2),
        )
        self.eval()

    def forward(self, x):
        hidden = nn.functional.dropout(self.body(self.embed(x))[0], 0.2, self.training)
        return {"logits": self.head(hidden) * (1 + random.random() / 10)}


class Pair(torch.optim.Optimizer):
    def __init__(self, model, lr):
        matrices, vectors = (
            [p for p in model.parameters() if (p.dim() > 1) == wide] for wide in (True, False)
        )
        self.parts = [torch.optim.SGD(matrices, lr=lr * 10, momentum=0.9), torch.optim.AdamW(vectors, lr=lr)]
        super().__init__(model.parameters(), {"lr": lr})

    def step(self):
        for part in self.parts:
            part.step()


class Master(torch.optim.Optimizer):
    """Keeps fp32 weights in its state, counts steps in an attribute, and rebinds its parameters."""

    def __init__(self, model, lr, hidden=False, **extra):
        super().__init__(model.parameters(), {"lr": lr, **extra})
        self.steps, self.hidden, self.masters = 0, hidden, {}

    def step(self):
        self.steps += 1
        for p in self.param_groups[0]["params"]:
            held = self.masters.setdefault(p, {}) if self.hidden else self.state[p]
            master = held.setdefault("master", p.data.to(torch.float32, copy=True))
            master -= self.param_groups[0]["lr"] * p.grad.sign() / self.steps
            p.data = master.to(p.dtype, copy=True)


def unsaveable(model, lr):
    return Master(model, lr, rule=lambda: None)


class Passing(torch.optim.AdamW):
    def __init__(self, params, **options):
        super().__init__(params, **options)


class Skipping(torch.optim.Adam):
    """Skips a step whose gradient norm is above the mean, which it keeps in a list and a deque."""

    def __init__(self, model, lr, generator=False):
        super().__init__(model.parameters(), lr)
        self.norms, self.recent, self.rng = [], deque(maxlen=2), random.Random(0) if generator else None

    def step(self):
        norm = float(sum(p.grad.norm() for p in self.param_groups[0]["params"]))
        self.norms.append(norm + (self.rng.random() if self.rng else 0))
        self.recent.append(norm)
        self.param_groups[0]["lr"] *= sum(self.norms) / sum(self.recent)
        if norm <= sum(self.norms) / len(self.norms):
            super().step()


STEP = 0


class Waiting(torch.optim.Adam):
    def __init__(self, model, lr):
        super().__init__(model.parameters(), lr)

    def step(self):
        global STEP
        STEP += 1
        if STEP > 4:
            super().step()


def counted_by_closure(model, lr):
    optimizer, calls = torch.optim.Adam(model.parameters(), lr), 0

    def slow_down(*_):
        nonlocal calls
        calls += 1
        optimizer.param_groups[0]["lr"] /= calls

    optimizer.register_step_pre_hook(slow_down)
    return optimizer


class Annealed(nn.Sequential):
    def __init__(self, vocab, context):
        super().__init__(nn.Embedding(vocab, 8), nn.Linear(8, vocab))
        self.temperature = 2.0

    def forward(self, x):
        self.temperature *= 0.9 if self.training else 1
        return super().forward(x) / self.temperature


class Sam(torch.optim.Adam):
    def __init__(self, model, lr):
        super().__init__(model.parameters(), lr)

    @torch.no_grad()
    def step(self, closure=None):
        parameters = self.param_groups[0]["params"]
        nudges = [0.05 * p.grad for p in parameters]
        torch._foreach_add_(parameters, nudges)
        closure()
        torch._foreach_sub_(parameters, nudges)
        super().step()


def lbfgs(model, lr):
    return torch.optim.LBFGS(model.parameters(), lr=0.3, max_iter=1)


class Newton(torch.optim.Adam):
    """Like Sophia, it takes a Hessian-vector product every few steps only."""

    steps = 0

    def __init__(self, model, lr):
        super().__init__(model.parameters(), lr)

    def step(self):
        Newton.steps += 1
        parameters = self.param_groups[0]["params"]
        if Newton.steps % 2 == 0:
            gradients = [p.grad for p in parameters]
            products = torch.autograd.grad(gradients, parameters, list(map(torch.randn_like, gradients)))
            for p, product in zip(parameters, products, strict=True):
                p.grad = p.grad.detach() / (1 + product.abs())
        super().step()
