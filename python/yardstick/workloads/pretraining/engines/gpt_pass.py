"""GPT-2's forward and backward pass written out over cuBLAS and our kernels, with flat parameter buffers.

The arithmetic is that of the plain model. Products take bf16 and accumulate in fp32. The residual stream,
the norms' parameters and the gradients have the weights' dtype, as under autocast.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from yardstick.workloads.pretraining.engines.flat import FlatBuffers
from yardstick.workloads.pretraining.kernels import attention, mlp
from yardstick.workloads.pretraining.kernels.attention import Attention
from yardstick.workloads.pretraining.kernels.norm import AddNorm
from yardstick.workloads.pretraining.kernels.vocabulary import add_embedding_gradient, cross_entropy
from yardstick.workloads.pretraining.models.gpt import Block, Gpt, attend

NORM_SHARES = 256  # programs in a norm's backward pass: about two for each multiprocessor


class TorchAttention:
    """PyTorch's own attention, whose backward pass adds with atomics in no fixed order."""

    def __init__(self, qkv: Tensor, context: int, heads: int) -> None:
        with torch.enable_grad():
            self.qkv = qkv.detach().requires_grad_()
            self.tracked = attend(self.qkv.unflatten(0, (-1, context)), heads).flatten(0, 1)
        self.out = self.tracked.detach()

    def backward(self, d_out: Tensor, sums: Tensor) -> Tensor:
        (d_qkv,) = torch.autograd.grad(self.tracked, self.qkv, d_out)
        torch.sum(d_qkv, 0, dtype=sums.dtype, out=sums[0])
        return d_qkv


@dataclass
class Saved:
    block: Block
    attention_norm: AddNorm
    attention: Attention | TorchAttention
    mlp_norm: AddNorm
    hidden: Tensor
    activated: Tensor


class GptPass:
    def __init__(
        self, model: Gpt, rows: int, deterministic: bool, dtype: torch.dtype = torch.bfloat16
    ) -> None:
        """Moves the model's parameters and gradients into flat buffers. `dtype` is the products'."""
        self.model, self.dtype = model, dtype
        self.attend = Attention if deterministic else TorchAttention
        shares: dict[Tensor, int] = {
            p: math.gcd(NORM_SHARES, rows // 16) for p in model.parameters() if p.dim() == 1
        }
        for block in model.blocks:
            assert isinstance(block, Block)
            shares[block.qkv.bias] = rows // attention.TILE_ROWS if deterministic else 1
            shares[block.mlp_in.bias] = rows // mlp.TILE_ROWS
        self.flat = FlatBuffers(model, dtype, shares)
        self.operand, self.sums = self.flat.operand, self.flat.sums

    @torch.no_grad()
    def held_out_loss(self, tokens: Tensor) -> Tensor:
        """With an fp32 residual stream, whatever the weights' dtype."""
        final = self._forward(tokens[:, :-1], torch.float32, saved=None)
        return cross_entropy(
            final.out @ self.operand[self.model.tokens].T, tokens[:, 1:].reshape(-1).contiguous()
        )

    @torch.no_grad()
    def loss_and_gradients(self, tokens: Tensor, weight: float) -> Tensor:
        """Overwrites the gradients with those of `weight` times the loss."""
        model, inputs = self.model, tokens[:, :-1]
        saved: list[Saved] = []
        final = self._forward(inputs, model.tokens.dtype, saved)
        logits = final.out @ self.operand[model.tokens].T
        loss = cross_entropy(logits, tokens[:, 1:].reshape(-1).contiguous(), weight)
        d_final = self._back_through(model.tokens, final.out, logits)
        del logits
        d_stream, d_branch = final.backward(d_final, None, self.sums, saved[-1].block.mlp_out.bias)
        while saved:
            layer = saved.pop()
            earlier_bias = saved[-1].block.mlp_out.bias if saved else None
            d_stream, d_branch = self._back_through_block(layer, d_stream, d_branch, earlier_bias)
        assert model.tokens.grad is not None and model.positions.grad is not None
        add_embedding_gradient(model.tokens.grad, inputs.flatten(), d_stream)
        model.positions.grad[inputs.shape[1] :] = 0
        model.positions.grad[: inputs.shape[1]] = d_stream.unflatten(0, inputs.shape).sum(0)
        self.flat.finish_sums()
        return loss

    def _forward(self, inputs: Tensor, stream_dtype: torch.dtype, saved: list[Saved] | None) -> AddNorm:
        model, (batch, context) = self.model, inputs.shape
        stream = model.tokens.index_select(0, inputs.flatten()).to(stream_dtype)
        branch = model.positions[:context].repeat(batch, 1)
        for block in model.blocks:
            assert isinstance(block, Block)
            first = AddNorm(stream, branch, block.attention_norm, self.dtype)
            attended = self.attend(self._linear(block.qkv, first.out), context, block.heads)
            second = AddNorm(
                first.summed, self._linear(block.attention_out, attended.out), block.mlp_norm, self.dtype
            )
            hidden, activated = mlp.linear_gelu(
                second.out, self.operand[block.mlp_in.weight], self.operand[block.mlp_in.bias]
            )
            stream, branch = second.summed, self._linear(block.mlp_out, activated)
            if saved is not None:
                saved.append(Saved(block, first, attended, second, hidden, activated))
        return AddNorm(stream, branch, model.final_norm, self.dtype)

    def _back_through_block(
        self, saved: Saved, d_stream: Tensor, d_branch: Tensor, earlier_bias: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        block = saved.block
        self._write_gradient(block.mlp_out.weight, saved.activated, d_branch)
        d_hidden = mlp.hidden_gradient(
            d_branch, self.operand[block.mlp_out.weight], saved.hidden, self.sums[block.mlp_in.bias]
        )
        d_normed = self._back_through(block.mlp_in.weight, saved.mlp_norm.out, d_hidden)
        d_stream, d_branch = saved.mlp_norm.backward(d_normed, d_stream, self.sums, block.attention_out.bias)
        d_attended = self._back_through(block.attention_out.weight, saved.attention.out, d_branch)
        d_qkv = saved.attention.backward(d_attended, self.sums[block.qkv.bias])
        d_normed = self._back_through(block.qkv.weight, saved.attention_norm.out, d_qkv)
        return saved.attention_norm.backward(d_normed, d_stream, self.sums, earlier_bias)

    def _linear(self, layer: nn.Linear, x: Tensor) -> Tensor:
        return torch.addmm(self.operand[layer.bias], x, self.operand[layer.weight].T)

    def _back_through(self, matrix: Tensor, x: Tensor, d_out: Tensor) -> Tensor:
        """For `out = x @ matrix.T`: writes the matrix's gradient and returns x's."""
        self._write_gradient(matrix, x, d_out)
        return d_out @ self.operand[matrix]

    def _write_gradient(self, matrix: Tensor, x: Tensor, d_out: Tensor) -> None:
        if matrix.dtype == self.dtype:
            torch.mm(d_out.T, x, out=matrix.grad)
        else:
            torch.mm(d_out.T, x, matrix.dtype, out=matrix.grad)
