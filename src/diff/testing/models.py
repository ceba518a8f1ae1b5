"""Four kinds of model for the benchmark. `on` holds the names of the changes to make."""

import itertools
import math

import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

IGNORED = -100


class LayerNormByHand(nn.LayerNorm):
    unbiased = False

    def forward(self, x):
        x = x.float()
        variance = x.var(-1, keepdim=True, unbiased=self.unbiased)
        return (x - x.mean(-1, keepdim=True)) / (variance + self.eps).sqrt() * self.weight + self.bias


class Silu(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, is_wrong):
        ctx.save_for_backward(x)
        ctx.is_wrong = is_wrong
        return F.silu(x)

    @staticmethod
    def backward(ctx, grad):
        x = ctx.saved_tensors[0].float()
        gate = x.sigmoid()
        return (grad * (gate if ctx.is_wrong else gate * (1 + x * (1 - gate)))).to(grad.dtype), None


class Block(nn.Module):
    def __init__(self, on, width, is_llama):
        super().__init__()
        self.on, self.is_llama, self.heads = on, is_llama, max(2, width // 64)
        eps = 1e-6 if "norm epsilon" in on else 1e-5
        by_hand = on & {"layer norm by hand", "unbiased variance"}
        norm = nn.RMSNorm if is_llama else LayerNormByHand if by_hand else nn.LayerNorm
        self.norm1, self.norm2 = norm(width, eps=eps), norm(width, eps=eps)
        self.norm1.unbiased = self.norm2.unbiased = "unbiased variance" in on
        self.q, self.k, self.v, self.o = (nn.Linear(width, width, bias=not is_llama) for _ in range(4))
        self.up = nn.Linear(width, 4 * width, bias=not is_llama)
        self.down = nn.Linear((2 if is_llama else 4) * width, width, bias=not is_llama)
        self.p = 0 if is_llama else 0.2 if "dropout rate" in on else 0.1

    def rotate(self, x):
        size, base = x.shape[-1], 50_000 if "RoPE base" in self.on else 10_000
        rates = base ** -(torch.arange(0, size, 2, device=x.device) / size)
        angles = torch.arange(x.shape[-2], device=x.device)[:, None] * rates
        a, b = x.float().chunk(2, -1)
        if "RoPE interleaved" in self.on:
            a, b = x.float()[..., ::2], x.float()[..., 1::2]
        if "RoPE by complex numbers" in self.on:
            turned = torch.complex(a, b) * torch.polar(torch.ones_like(angles), angles)
            return torch.cat([turned.real, turned.imag], -1).to(x.dtype)
        cos, sin = angles.cos(), angles.sin()
        return torch.cat([a * cos - b * sin, a * sin + b * cos], -1).to(x.dtype)

    def attend(self, x):
        on, layers = self.on, (self.q, self.k, self.v)
        if "one product for q, k and v" in on:
            bias = None if self.is_llama else torch.cat([layer.bias for layer in layers])
            parts = F.linear(x, torch.cat([layer.weight for layer in layers]), bias).chunk(3, -1)
        else:
            parts = [layer(x) for layer in layers]
        q, k, v = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in parts)
        if self.is_llama:
            q, k = self.rotate(q), self.rotate(k)
        scale = (x.shape[-1] if "attention scale" in on else q.shape[-1]) ** -0.5
        seen = torch.ones(x.shape[1], x.shape[1], dtype=torch.bool, device=x.device)
        seen = seen.tril(1 if "mask sees the next token" in on else 0)
        if "attention by hand" in on:
            scores = (q @ k.mT * scale).masked_fill(~seen, -math.inf)
            mixed = F.dropout(scores.softmax(-1), self.p) @ v
        elif on & {"explicit causal mask", "mask sees the next token"}:
            mixed = F.scaled_dot_product_attention(q, k, v, seen, self.p, scale=scale)
        else:
            mixed = F.scaled_dot_product_attention(q, k, v, dropout_p=self.p, is_causal=True, scale=scale)
        return self.o(mixed.transpose(1, 2).flatten(2))

    def activate(self, x):
        on = self.on
        if self.is_llama:
            gate, value = x.chunk(2, -1)
            if on & {"custom backward", "wrong custom backward"}:
                return Silu.apply(gate, "wrong custom backward" in on) * value
            return (F.gelu(gate) if "GELU for SiLU" in on else F.silu(gate)) * value
        if "GELU by hand" in on:
            return 0.5 * x * (1 + torch.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
        return F.gelu(x, approximate="none" if "exact GELU" in on else "tanh")

    def forward(self, x):
        attended = x + F.dropout(self.attend(self.norm1(x)), self.p)
        out = self.down(self.activate(self.up(self.norm2(x if "stale residual" in self.on else attended))))
        return attended + (out if "one dropout lost" in self.on else F.dropout(out, self.p))


class Transformer(nn.Module):
    def __init__(self, on, size, is_llama):
        super().__init__()
        width = size["width"]
        self.on, self.tokens = on, nn.Embedding(size["vocabulary"], width)
        self.places = None if is_llama else nn.Embedding(size["length"] + 1, width)
        self.blocks = nn.ModuleList(Block(on, width, is_llama) for _ in range(size["layers"]))
        self.norm = (nn.RMSNorm if is_llama else nn.LayerNorm)(width, eps=1e-5)
        for name, weight in self.named_parameters():
            if weight.dim() > 1:
                nn.init.normal_(weight, std=0.021 if "initial scale" in on else 0.02)
            elif name.endswith("bias"):
                nn.init.zeros_(weight)

    def forward(self, tokens):
        x = self.tokens(tokens)
        if self.places:
            first = int("positions from 1" in self.on)
            x = x + self.places.weight[first : first + tokens.shape[1]]
        for block in self.blocks:
            x = checkpoint(block, x, use_reentrant=False) if "checkpointing" in self.on else block(x)
        head = self.tokens.weight.detach() if "tied head detached" in self.on else self.tokens.weight
        return F.linear(self.norm(x), head)


class Residual(nn.Module):
    def __init__(self, on, inputs, outputs):
        super().__init__()
        eps, momentum = (
            1e-3 if "batch norm epsilon" in on else 1e-5,
            0.01 if "batch norm momentum" in on else 0.1,
        )

        def layer(inputs, kernel, stride):
            mode = "reflect" if "reflected padding" in on else "zeros"
            conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False, padding_mode=mode)
            return nn.Sequential(conv, nn.BatchNorm2d(outputs, eps, momentum))

        self.on, stride = on, outputs // inputs
        self.first, self.second = layer(inputs, 3, stride), layer(outputs, 3, 1)
        self.skip = layer(inputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x):
        in_place = "ReLU in place" in self.on
        out = self.second(F.relu(self.first(x), in_place))
        return (
            F.relu(out) + self.skip(x)
            if "ReLU before the sum" in self.on
            else F.relu(out + self.skip(x), in_place)
        )


class ResNet(nn.Module):
    def __init__(self, on, size):
        super().__init__()
        widths = size["channels"]
        self.on, self.stem = (
            on,
            nn.Sequential(nn.Conv2d(3, widths[0], 3, padding=1), nn.BatchNorm2d(widths[0])),
        )
        self.blocks = nn.Sequential(*(Residual(on, a, b) for a, b in itertools.pairwise(widths)))
        self.head = nn.Linear(widths[-1], 10)

    def forward(self, images):
        on = self.on
        images = images.roll(1, -1) if "image shifted" in on else images
        images = (
            images * (1 / 0.27) - 0.5 / 0.27 if "normalised in another order" in on else (images - 0.5) / 0.27
        )
        if "channels last" in on:
            images = images.contiguous(memory_format=torch.channels_last)
        x = self.blocks(F.max_pool2d(F.relu(self.stem(images)), 2))
        return self.head(
            F.avg_pool2d(x, x.shape[-1]).flatten(1) if "pooling for mean" in on else x.mean((2, 3))
        )


class Lstm(nn.Module):
    def __init__(self, on, size):
        super().__init__()
        width = size["width"]
        self.on, self.tokens = on, nn.Embedding(size["vocabulary"], width)
        self.lstm = nn.LSTM(width, width, 2, batch_first="batch taken for time" not in on)
        self.head = nn.Linear(width, size["vocabulary"])

    def forward(self, tokens):
        on, x = self.on, self.tokens(tokens)
        if "embedding by product" in on:
            x = F.one_hot(tokens, len(self.tokens.weight)).float() @ self.tokens.weight
        if torch.is_autocast_enabled("cpu") and not torch.ops.mkldnn._is_mkldnn_bf16_supported():
            x = x.bfloat16()  # or torch picks oneDNN for the fp32 input, and then asks it for bf16
        if not on & {"sequence in two halves", "state detached halfway"}:
            return self.head(self.lstm(x)[0])
        early, late = x.chunk(2, 1)
        early, state = self.lstm(early)
        state = tuple(part.detach() for part in state) if "state detached halfway" in on else state
        return self.head(torch.cat([early, self.lstm(late, state)[0]], 1))


MODELS = {
    "gpt": lambda on, size: Transformer(on, size, is_llama=False),
    "llama": lambda on, size: Transformer(on, size, is_llama=True),
    "resnet": ResNet,
    "lstm": Lstm,
}
