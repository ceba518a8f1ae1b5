"""Each fast path against the plain one: compiled on a GPU, in Triton's interpreter on a CPU."""

import copy
from dataclasses import replace

import pytest
import torch
from torch import nn

from yardstick.flashoptim.portable import PortableOptimizer
from yardstick.info import default_device
from yardstick.optim.arms import ARMS, FLASH
from yardstick.workloads.pretraining.engines.plain import next_token_loss
from yardstick.workloads.pretraining.models.build import build_model

pytest.importorskip("triton")

DEVICE = default_device()


@pytest.fixture(autouse=True)
def interpreter_rounds_like_a_gpu(monkeypatch):
    """Left alone, it truncates fp32 to bf16."""
    import triton.language as tl
    from triton.runtime.interpreter import InterpreterBuilder, TensorHandle

    cast = InterpreterBuilder.cast_impl

    def to_nearest(self, source, dtype):
        if (source.dtype.scalar, dtype.scalar) != (tl.float32, tl.bfloat16):
            return cast(self, source, dtype)
        return TensorHandle(torch.tensor(source.data).bfloat16().view(torch.uint16).numpy(), tl.bfloat16)

    monkeypatch.setattr(InterpreterBuilder, "cast_impl", to_nearest)


def relative_error(actual, expected):
    return float((actual.double() - expected.double()).norm() / expected.double().norm())


@pytest.mark.parametrize("deterministic", [True, False])
def test_written_out_pass_gives_autograds_loss_and_gradients(deterministic, monkeypatch):
    from yardstick.workloads.pretraining.engines.gpt_pass import GptPass

    if DEVICE.type == "cpu":  # the interpreter takes as long for a masked block as for a full one
        monkeypatch.setattr("yardstick.workloads.pretraining.kernels.vocabulary.ENTROPY", {"BLOCK": 256})
        monkeypatch.setattr("yardstick.workloads.pretraining.kernels.norm.FORWARD", {"ROWS": 64})
        monkeypatch.setattr("yardstick.workloads.pretraining.kernels.norm.BACKWARD", {"ROWS": 8, "STAGES": 1})
    plain = build_model("gpt-tiny", 320, 384, seed=0).to(DEVICE)
    for parameter in plain.parameters():
        parameter.data += torch.randn_like(parameter) * 0.1  # biases and gains that matter
    fast = copy.deepcopy(plain)
    tokens = torch.randint(40, (2, 129), device=DEVICE)  # many repeats, and unused positions
    expected = next_token_loss(plain, tokens)
    (expected / 2).backward()

    gpt = GptPass(fast, 256, deterministic, dtype=torch.float32)
    gpt.flat.gradients.fill_(torch.nan)
    loss = gpt.loss_and_gradients(tokens, weight=0.5)

    tolerance = 5e-3 if DEVICE.type == "cuda" else 1e-4  # Triton multiplies fp32 as tf32
    assert float(loss) == pytest.approx(expected.item(), rel=tolerance / 10)
    assert float(gpt.held_out_loss(tokens)) == float(loss)
    for (name, ours), theirs in zip(fast.named_parameters(), plain.parameters(), strict=True):
        assert relative_error(ours.grad, theirs.grad) < tolerance, name


@pytest.mark.parametrize("scale", [1e-3, 10.0])
def test_flat_clipping_is_torchs(scale):
    from yardstick.workloads.pretraining.kernels.clip import clip_flat

    parameter = nn.Parameter(torch.zeros(10_000, device=DEVICE))
    parameter.grad = torch.randn_like(parameter) * scale
    flat = parameter.grad.clone()
    nn.utils.clip_grad_norm_([parameter], 1.0)
    clip_flat(flat, 1.0)
    torch.testing.assert_close(flat, parameter.grad, rtol=1e-5, atol=0)


SWITCHES = {
    "companded": FLASH,
    "linear": ARMS["linear"],
    "mixed": replace(FLASH, momentum="linear", scales="fp32", weights="split32"),
    "unquantised": replace(FLASH, momentum="bf16", variance="fp32"),
    "fp32 weights": replace(FLASH, weights="fp32"),
    "lion": replace(FLASH, algorithm="lion"),
    "reference lion": replace(ARMS["ref"], algorithm="lion"),
    "sgd": replace(FLASH, algorithm="sgd"),
}


@pytest.mark.parametrize("spec", SWITCHES.values(), ids=SWITCHES)
def test_fused_step_is_the_plain_step(spec):
    torch.manual_seed(0)
    dtype = torch.float32 if spec.weights == "fp32" else torch.bfloat16
    shapes = [(70, 96), (32,), (7, 5), (64, 32)]  # one is not whole groups, and takes the plain path
    sides = [[nn.Parameter(torch.zeros(shape, dtype=dtype, device=DEVICE)) for shape in shapes] for _ in "ab"]
    plain, fused = (
        PortableOptimizer([{"params": side, "weight_decay": 0.1}], spec, 1e-2, (0.9, 0.95), fused=is_fused)
        for side, is_fused in zip(sides, (False, True), strict=True)
    )
    for parameter in sides[0]:
        parameter.data.normal_()
    for _ in range(4):
        fused.load_state_dict(plain.state_dict())
        for ours, theirs in zip(sides[1], sides[0], strict=True):
            ours.data.copy_(theirs)
            theirs.grad = torch.randn_like(theirs)
            ours.grad = theirs.grad.clone()
        plain.step()
        fused.step()
        for ours, theirs in zip(sides[1], sides[0], strict=True):
            assert relative_error(fused.master_weights(ours), plain.master_weights(theirs)) < 1e-5
            for key, expected in plain.state[theirs].items():
                if key.startswith(("momentum", "variance")):
                    assert fused.state[ours][key].dtype == expected.dtype
                    assert relative_error(fused.state[ours][key], expected) < 3e-3, key
