"""The forward and backward pass of our GPT-2 and Llama, written out over cuBLAS and our kernels.

The arithmetic is that of the plain model. Products take bf16 and accumulate in fp32. The residual stream,
the norms' parameters and the gradients have the weights' dtype, as under autocast.
"""

import math
from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor, nn

from yardstick.workloads.pretraining.engines.flat import FlatBuffers
from yardstick.workloads.pretraining.kernels import attention, tiles
from yardstick.workloads.pretraining.kernels.attention import Attention
from yardstick.workloads.pretraining.kernels.cross_entropy import CrossEntropy
from yardstick.workloads.pretraining.kernels.embedding import add_embedding_gradient
from yardstick.workloads.pretraining.kernels.mlp import Activation
from yardstick.workloads.pretraining.kernels.norm import AddNorm
from yardstick.workloads.pretraining.kernels.rope import NormRope
from yardstick.workloads.pretraining.models.gpt import Block, Gpt, attend
from yardstick.workloads.pretraining.models.llama import Llama, LlamaBlock, rope_angles

NORM_SHARES = 256  # programs in a norm's backward pass: about two for each multiprocessor


class TorchAttention:
    """PyTorch's own attention, whose backward pass adds with atomics in no fixed order."""

    def __init__(self, qkv: Tensor, context: int, heads: int) -> None:
        with torch.enable_grad():
            self.qkv = qkv.detach().requires_grad_()
            self.tracked = attend(self.qkv.unflatten(0, (-1, context)), heads).flatten(0, 1)
        self.out = self.tracked.detach()

    def backward(self, d_out: Tensor, sums: Tensor | None) -> Tensor:
        (d_qkv,) = torch.autograd.grad(self.tracked, self.qkv, d_out)
        if sums is not None:
            torch.sum(d_qkv, 0, dtype=sums.dtype, out=sums[0])
        return d_qkv


@dataclass
class Saved:
    block: Block | LlamaBlock
    attention_norm: AddNorm
    rope: NormRope | None
    attention: Attention | TorchAttention
    mlp_norm: AddNorm
    activation: Activation


class DecoderPass:
    def __init__(
        self, model: Gpt | Llama, rows: int, deterministic: bool, dtype: torch.dtype = torch.bfloat16
    ) -> None:
        """Moves the model's parameters and gradients into flat buffers. `dtype` is the products'."""
        self.model, self.dtype = model, dtype
        self.blocks = cast(list[Block | LlamaBlock], list(model.blocks))
        self.attend = Attention if deterministic else TorchAttention
        shares: dict[Tensor, int] = {
            p: math.gcd(NORM_SHARES, rows // 16) for p in model.parameters() if p.dim() == 1
        }
        for block in self.blocks:
            if isinstance(block, Block):
                shares[block.qkv.bias] = rows // attention.TILE_ROWS if deterministic else 1
                shares[block.mlp_in.bias] = rows // tiles.TILE_ROWS
        self.flat = FlatBuffers(model, dtype, shares)
        self.operand, self.sums = self.flat.operand, self.flat.sums

    @torch.no_grad()
    def validation_losses(self, tokens: Tensor) -> Tensor:
        """One for each sequence, with an fp32 residual stream whatever the weights' dtype."""
        final = self._forward(tokens[:, :-1], torch.float32, saved=None)
        return self._cross_entropy(final, tokens, training=False).losses.view(len(tokens), -1).mean(1)

    @torch.no_grad()
    def loss_and_gradients(self, tokens: Tensor, weight: float) -> Tensor:
        """Overwrites the gradients with those of `weight` times the loss."""
        model, inputs = self.model, tokens[:, :-1]
        saved: list[Saved] = []
        final = self._forward(inputs, model.tokens.dtype, saved)
        entropy = self._cross_entropy(final, tokens, training=True)
        loss = entropy.losses.mean()
        d_final, *factors = entropy.backward(self.operand[model.tokens], weight)
        self._write_gradient(model.tokens, *factors)
        del entropy, factors
        d_stream, d_branch = final.backward(d_final, None, self.sums, saved[-1].block.mlp_out.bias)
        while saved:
            layer = saved.pop()
            earlier_bias = saved[-1].block.mlp_out.bias if saved else None
            d_stream, d_branch = self._back_through_block(layer, d_stream, d_branch, earlier_bias)
        assert model.tokens.grad is not None
        add_embedding_gradient(model.tokens.grad, inputs.flatten(), d_stream)
        if isinstance(model, Gpt):
            assert model.positions.grad is not None
            model.positions.grad[inputs.shape[1] :] = 0
            model.positions.grad[: inputs.shape[1]] = d_stream.unflatten(0, inputs.shape).sum(0)
        self.flat.finish_sums()
        return loss

    def _forward(self, inputs: Tensor, stream_dtype: torch.dtype, saved: list[Saved] | None) -> AddNorm:
        model, (batch, context), training = self.model, inputs.shape, saved is not None
        stream = model.tokens.index_select(0, inputs.flatten()).to(stream_dtype)
        if isinstance(model, Gpt):
            branch = model.positions[:context].repeat(batch, 1)
        else:
            branch = torch.zeros_like(stream, dtype=self.dtype)
            angles = rope_angles(context, model.config.width // model.config.heads, inputs.device)
        for block in self.blocks:
            first = AddNorm(stream, branch, block.attention_norm, self.dtype)
            qkv = self._linear(block.qkv, first.out)
            rope = NormRope(qkv, block, angles, training) if isinstance(block, LlamaBlock) else None
            attended = self.attend(qkv, context, block.heads)
            branch = self._linear(block.attention_out, attended.out)
            second = AddNorm(first.summed, branch, block.mlp_norm, self.dtype)
            weight, bias = self.operand[block.mlp_in.weight], self.operand.get(block.mlp_in.bias)
            activation = Activation(second.out, weight, bias, training)
            stream, branch = second.summed, self._linear(block.mlp_out, activation.out)
            if saved is not None:
                saved.append(Saved(block, first, rope, attended, second, activation))
            del first, qkv, attended, second, activation  # an evaluation holds one layer at a time
        return AddNorm(stream, branch, model.final_norm, self.dtype)

    def _cross_entropy(self, final: AddNorm, tokens: Tensor, training: bool) -> CrossEntropy:
        targets = tokens[:, 1:].reshape(-1).contiguous()
        return CrossEntropy(final.out, self.operand[self.model.tokens], targets, training)

    def _back_through_block(
        self, saved: Saved, d_stream: Tensor, d_branch: Tensor, earlier_bias: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        block = saved.block
        self._write_gradient(block.mlp_out.weight, saved.activation.out, d_branch)
        d_hidden = saved.activation.backward(
            d_branch, self.operand[block.mlp_out.weight], self.sums.get(block.mlp_in.bias)
        )
        d_normed = self._back_through(block.mlp_in.weight, saved.mlp_norm.out, d_hidden)
        d_stream, d_branch = saved.mlp_norm.backward(d_normed, d_stream, self.sums, block.attention_out.bias)
        d_attended = self._back_through(block.attention_out.weight, saved.attention.out, d_branch)
        d_qkv = saved.attention.backward(d_attended, self.sums.get(block.qkv.bias))
        if saved.rope:
            saved.rope.backward(d_qkv, self.sums)
        d_normed = self._back_through(block.qkv.weight, saved.attention_norm.out, d_qkv)
        return saved.attention_norm.backward(d_normed, d_stream, self.sums, earlier_bias)

    def _linear(self, layer: nn.Linear, x: Tensor) -> Tensor:
        return nn.functional.linear(x, self.operand[layer.weight], self.operand.get(layer.bias))

    def _back_through(self, matrix: Tensor, x: Tensor, d_out: Tensor) -> Tensor:
        """For `out = x @ matrix.T`: writes the matrix's gradient and returns x's."""
        self._write_gradient(matrix, x, d_out)
        return d_out @ self.operand[matrix]

    def _write_gradient(self, matrix: Tensor, x: Tensor, d_out: Tensor) -> None:
        if matrix.dtype == self.dtype:
            torch.mm(d_out.T, x, out=matrix.grad)
        else:
            torch.mm(d_out.T, x, matrix.dtype, out=matrix.grad)
