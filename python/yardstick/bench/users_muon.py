"""Muon as a user's file would have it: torch's own, beside AdamW."""

import torch
from torch import nn


def make(model: nn.Module, lr: float) -> list[torch.optim.Optimizer]:
    hidden = {name: p for name, p in model.named_parameters() if p.dim() == 2 and "blocks" in name}
    rest = [p for name, p in model.named_parameters() if name not in hidden]
    groups = [
        {"params": [p for p in rest if p.dim() == 2], "weight_decay": 0.1},
        {"params": [p for p in rest if p.dim() == 1], "weight_decay": 0.0},
    ]
    return [
        torch.optim.Muon(hidden.values(), lr, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(groups, lr, (0.9, 0.95), fused=True),
    ]
