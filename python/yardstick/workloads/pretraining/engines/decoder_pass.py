"""The forward and backward pass of our GPT-2 and Llama, written out over cuBLAS and our kernels.

The arithmetic is that of the plain model. Products take bf16 and accumulate in fp32. The residual stream,
the norms' parameters and the gradients have the weights' dtype, as under autocast.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from yardstick.kernels import attention, tiles
from yardstick.kernels.attention import Attention
from yardstick.kernels.cross_entropy import CrossEntropy
from yardstick.kernels.embedding import add_embedding_gradient
from yardstick.kernels.mlp import Activation
from yardstick.kernels.norm import AddNorm
from yardstick.kernels.rope import NormRope
from yardstick.workloads.pretraining.engines.flat import FlatBuffers
from yardstick.workloads.pretraining.engines.stacks import LinearStack, write_product
from yardstick.workloads.pretraining.models.gpt import Block, Gpt, attend
from yardstick.workloads.pretraining.models.llama import Llama, LlamaBlock, rope_angles

NORM_SHARES = 256  # programs in a norm's backward pass: about two for each multiprocessor


class TorchAttention:
    """PyTorch's own attention, whose backward pass adds with atomics in no fixed order."""

    def __init__(self, qkv: Tensor, context: int, heads: int, out: Tensor) -> None:
        self.qkv, self.context, self.heads = qkv, context, heads
        out.copy_(self._attend(qkv))

    def _attend(self, qkv: Tensor) -> Tensor:
        return attend(qkv.unflatten(0, (-1, self.context)), self.heads).flatten(0, 1)

    def backward(self, d_out: Tensor, d_qkv: Tensor, sums: Tensor | None) -> None:
        """Repeats the forward pass, because autograd would hold a second copy of its result."""
        with torch.enable_grad():
            qkv = self.qkv.detach().requires_grad_()
            (gradient,) = torch.autograd.grad(self._attend(qkv), qkv, d_out)
        d_qkv.copy_(gradient)
        if sums is not None:
            torch.sum(d_qkv, 0, dtype=sums.dtype, out=sums[0])


class Stacks(NamedTuple):
    qkv: LinearStack
    attention_out: LinearStack
    mlp_in: LinearStack
    mlp_out: LinearStack


@dataclass
class Saved:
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
        vectors: list[Tensor] = [p for p in model.parameters() if p.dim() == 1]
        shares = dict.fromkeys(vectors, math.gcd(NORM_SHARES, rows // 16))
        for block in self.blocks:
            if isinstance(block, Block):
                shares[block.qkv.bias] = rows // attention.TILE_ROWS if deterministic else 1
                shares[block.mlp_in.bias] = rows // tiles.TILE_ROWS
        self.flat = FlatBuffers(model, dtype, shares)
        self.operand, self.sums = self.flat.operand, self.flat.sums

    @torch.no_grad()
    def validation_losses(self, tokens: Tensor) -> Tensor:
        """One for each sequence, with an fp32 residual stream whatever the weights' dtype."""
        inputs = tokens[:, :-1]
        final = self._forward(inputs, torch.float32, self._stacks(inputs.numel(), kept=1), saved=None)
        return self._cross_entropy(final, tokens, training=False).losses.view(len(tokens), -1).mean(1)

    @torch.no_grad()
    def loss_and_gradients(self, tokens: Tensor, weight: float) -> Tensor:
        """Overwrites the gradients with those of `weight` times the loss."""
        model, inputs, last = self.model, tokens[:, :-1], len(self.blocks) - 1
        saved: list[Saved] = []
        stacks = self._stacks(inputs.numel(), kept=len(self.blocks))
        final = self._forward(inputs, model.tokens.dtype, stacks, saved)
        entropy = self._cross_entropy(final, tokens, training=True)
        loss = entropy.losses.mean()
        d_final, scaled, odds = entropy.backward(self.operand[model.tokens], weight)
        assert model.tokens.grad is not None
        write_product(odds.T, scaled, model.tokens.grad)
        del entropy, scaled, odds
        bias = self.blocks[last].mlp_out.bias
        d_stream = final.backward(d_final, None, stacks.mlp_out.d_out(last), self.sums, bias)
        del final, d_final
        for index in range(last, -1, -1):
            d_stream = self._back_through_block(index, saved.pop(), stacks, d_stream)
        add_embedding_gradient(model.tokens.grad, inputs.flatten(), d_stream)
        if isinstance(model, Gpt):
            assert model.positions.grad is not None
            model.positions.grad[inputs.shape[1] :] = 0
            model.positions.grad[: inputs.shape[1]] = d_stream.unflatten(0, inputs.shape).sum(0)
        self.flat.finish_sums()
        return loss

    def _stacks(self, rows: int, kept: int) -> Stacks:
        """As many blocks' gradients wait as fit in the memory that the odds leave free.

        `mlp_in`'s take no room of their own, as they overwrite the slopes.
        """
        (vocab, width), blocks = self.model.tokens.shape, len(self.blocks)
        waiting = max((n for n in range(1, vocab // (5 * width) + 1) if blocks % n == 0), default=1)

        def stack(name: str) -> LinearStack:
            layers = [getattr(block, name) for block in self.blocks]
            return LinearStack(layers, rows, self.dtype, kept, blocks if name == "mlp_in" else waiting)

        return Stacks(*map(stack, Stacks._fields))

    def _forward(
        self, inputs: Tensor, stream_dtype: torch.dtype, stacks: Stacks, saved: list[Saved] | None
    ) -> AddNorm:
        model, (batch, context), training = self.model, inputs.shape, saved is not None
        stream = model.tokens.index_select(0, inputs.flatten()).to(stream_dtype)
        if isinstance(model, Gpt):
            branch = model.positions[:context].repeat(batch, 1)
        else:
            branch = torch.zeros_like(stream, dtype=self.dtype)
            angles = rope_angles(context, model.config.width // model.config.heads, inputs.device)
        for index, block in enumerate(self.blocks):
            normed, attended, normed_again, activated = (stack.input(index) for stack in stacks)
            first = AddNorm(stream, branch, block.attention_norm, normed)
            qkv = self._linear(block.qkv, normed)
            norms = (block.query_norm, block.key_norm) if isinstance(block, LlamaBlock) else None
            rope = NormRope(qkv, norms, angles, training) if norms else None
            attention = self.attend(qkv, context, block.heads, attended)
            branch = self._linear(block.attention_out, attended)
            second = AddNorm(first.summed, branch, block.mlp_norm, normed_again)
            weight, bias = self.operand[block.mlp_in.weight], self.operand.get(block.mlp_in.bias)
            slopes = stacks.mlp_in.d_out(index) if training else None
            activation = Activation(normed_again, weight, bias, activated, slopes)
            stream, branch = second.summed, self._linear(block.mlp_out, activated)
            if saved is not None:
                saved.append(Saved(first, rope, attention, second, activation))
            del first, qkv, attention, second  # an evaluation holds one layer at a time
        return AddNorm(stream, branch, model.final_norm, torch.empty_like(stream, dtype=self.dtype))

    def _cross_entropy(self, final: AddNorm, tokens: Tensor, training: bool) -> CrossEntropy:
        targets = tokens[:, 1:].reshape(-1).contiguous()
        return CrossEntropy(final.out, self.operand[self.model.tokens], targets, training)

    def _back_through_block(self, index: int, saved: Saved, stacks: Stacks, d_stream: Tensor) -> Tensor:
        """Needs `mlp_out`'s output gradient, and fills the block before's."""
        block, sums = self.blocks[index], self.sums
        d_qkv, d_attention, _, d_mlp = (stack.d_out(index) for stack in stacks)
        stacks.mlp_out.write_gradients(index)
        saved.activation.backward(d_mlp, self.operand[block.mlp_out.weight], sums.get(block.mlp_in.bias))
        d_normed = self._back_through(stacks.mlp_in, index)
        d_stream = saved.mlp_norm.backward(d_normed, d_stream, d_attention, sums, block.attention_out.bias)
        saved.attention.backward(
            self._back_through(stacks.attention_out, index), d_qkv, sums.get(block.qkv.bias)
        )
        if saved.rope:
            saved.rope.backward(d_qkv, sums)
        d_normed = self._back_through(stacks.qkv, index)
        earlier_bias = self.blocks[index - 1].mlp_out.bias if index else None
        return saved.attention_norm.backward(
            d_normed, d_stream, stacks.mlp_out.d_out(index - 1), sums, earlier_bias
        )

    def _linear(self, layer: nn.Linear, x: Tensor) -> Tensor:
        return nn.functional.linear(x, self.operand[layer.weight], self.operand.get(layer.bias))

    def _back_through(self, stack: LinearStack, index: int) -> Tensor:
        """The gradient of the layer's input."""
        d_input = stack.d_out(index) @ self.operand[stack.weights[index]]
        stack.write_gradients(index)
        return d_input
