"""A tiny transformer learns to copy digits. The argument names a change: see CHANGES."""

import sys

import torch
from torch import nn

CHANGES = ["none", "accumulate", "decay-norms", "flash", "linear"]
change = sys.argv[1] if len(sys.argv) > 1 else "none"
if change not in CHANGES:
    sys.exit(f"Choose one of {CHANGES}.")

torch.manual_seed(0)
layer = nn.TransformerEncoderLayer(64, 4, 256, activation="gelu", batch_first=True, norm_first=True)
encoder = nn.TransformerEncoder(layer, 2, nn.LayerNorm(64), enable_nested_tensor=False)
# Every arm starts from weights that bf16 can hold.
model = nn.Sequential(nn.Embedding(10, 64), encoder, nn.Linear(64, 10)).bfloat16().float()


class Flash(torch.optim.Optimizer):
    """Steps a FlashOptim arm on bf16 copies, and gives the model the 24-bit weights that it then holds."""

    def __init__(self, groups: list[dict], arm: str) -> None:
        from yardstick.flashoptim.portable import PortableOptimizer
        from yardstick.optim.arms import ARMS

        super().__init__(groups, {})
        self.copies = {each: each.detach().bfloat16() for group in groups for each in group["params"]}
        copied = [{**group, "params": [self.copies[each] for each in group["params"]]} for group in groups]
        self.inner = PortableOptimizer(copied, ARMS[arm], 1e-3, (0.9, 0.95))

    @torch.no_grad()
    def step(self) -> None:
        for weight, copy in self.copies.items():
            copy.grad = weight.grad.bfloat16()
        self.inner.step()
        for weight, copy in self.copies.items():
            weight.copy_(self.inner.master_weights(copy))


def decays(name: str, weight: torch.Tensor) -> bool:
    return weight.dim() > 1 or (change == "decay-norms" and name.endswith("weight"))


groups = [
    {
        "params": [w for n, w in model.named_parameters() if decays(n, w) == chosen],
        "weight_decay": 0.1 * chosen,
    }
    for chosen in (True, False)
]
is_flash = change in ("flash", "linear")
optimizer = Flash(groups, change) if is_flash else torch.optim.AdamW(groups, 1e-3, (0.9, 0.95))
parts = 4 if change == "accumulate" else 1
for step in range(200):
    for digits in torch.randint(10, (32, 16)).chunk(parts):
        loss = nn.functional.cross_entropy(model(digits).flatten(0, 1), digits.flatten())
        (loss / parts).backward()
    optimizer.step()
    optimizer.zero_grad()
    print(f"step {step} loss {loss.item():.4f}")
