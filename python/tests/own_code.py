"""Models and optimizers as users write them."""

import random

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
