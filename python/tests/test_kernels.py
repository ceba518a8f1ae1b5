"""Each fast path against the plain one: compiled on a GPU, in Triton's interpreter on a CPU."""

import copy
import os
import subprocess
import sys
from dataclasses import replace

import pytest
import torch
from plans import ROOT
from torch import nn

from yardstick.flashoptim.portable import PortableOptimizer
from yardstick.info import default_device
from yardstick.optim.arms import ARMS, FLASH
from yardstick.optim.muon import Muon
from yardstick.workloads.pretraining.engines.plain import next_token_loss
from yardstick.workloads.pretraining.models.build import build_model

pytest.importorskip("triton")

DEVICE = default_device()


@pytest.fixture(autouse=True)
def interpreter_rounds_like_a_gpu(monkeypatch):
    """Left alone, it truncates fp32 to bf16, and multiplies bf16 matrices as integers."""
    import triton.language as tl
    from triton.runtime.interpreter import InterpreterBuilder, TensorHandle

    cast, dot = InterpreterBuilder.cast_impl, InterpreterBuilder.create_dot

    def to_nearest(self, source, dtype):
        if (source.dtype.scalar, dtype.scalar) != (tl.float32, tl.bfloat16):
            return cast(self, source, dtype)
        return TensorHandle(torch.tensor(source.data).bfloat16().view(torch.uint16).numpy(), tl.bfloat16)

    def widened(self, *operands):
        a, b = (cast(self, x, tl.float32) if x.dtype.scalar == tl.bfloat16 else x for x in operands[:2])
        return dot(self, a, b, *operands[2:])

    monkeypatch.setattr(InterpreterBuilder, "cast_impl", to_nearest)
    monkeypatch.setattr(InterpreterBuilder, "create_dot", widened)


@torch.no_grad()
def relative_error(actual, expected):
    return float((actual.double() - expected.double()).norm() / expected.double().norm())


@pytest.mark.parametrize(
    ("name", "deterministic", "vocab"),
    [("gpt-tiny", True, 643), ("gpt-tiny", False, 323), ("llama-tiny", True, 323)],
)
def test_written_out_pass_gives_autograds_loss_and_gradients(name, deterministic, vocab, monkeypatch):
    """The larger vocabulary lets both blocks' gradients wait for one product."""
    from yardstick.workloads.pretraining.engines.decoder_pass import DecoderPass

    if DEVICE.type == "cpu":  # the interpreter takes as long for a masked block as for a full one
        monkeypatch.setattr("yardstick.kernels.cross_entropy.ROWS", 128)
        monkeypatch.setattr("yardstick.kernels.rope.FORWARD", {"ROWS": 256})
        monkeypatch.setattr("yardstick.workloads.pretraining.engines.decoder_pass.NORM_SHARES", 2)
        monkeypatch.setattr("yardstick.kernels.rope.BACKWARD", {"ROWS": 128, "STAGES": 1})
        monkeypatch.setattr("yardstick.kernels.norm.FORWARD", {"ROWS": 64})
        monkeypatch.setattr("yardstick.kernels.norm.BACKWARD", {"ROWS": 64, "STAGES": 1})
    plain = build_model(name, vocab, 384, seed=0).to(DEVICE)
    for parameter in plain.parameters():
        parameter.data += torch.randn_like(parameter) * 0.1  # biases and gains that matter
    fast = copy.deepcopy(plain)
    tokens = torch.randint(40, (2, 129), device=DEVICE)  # many repeats, and unused positions
    expected = next_token_loss(plain, tokens)
    (expected / 2).backward()

    gpt = DecoderPass(fast, 256, deterministic, dtype=torch.float32)
    gpt.flat.gradients.fill_(torch.nan)
    loss = gpt.loss_and_gradients(tokens, weight=0.5)

    tolerance = 5e-3 if DEVICE.type == "cuda" else 1e-4  # Triton multiplies fp32 as tf32
    assert float(loss) == pytest.approx(expected.item(), rel=tolerance / 10)
    assert float(gpt.validation_losses(tokens).mean()) == pytest.approx(float(loss), rel=1e-6)
    for (name, ours), theirs in zip(fast.named_parameters(), plain.parameters(), strict=True):
        assert relative_error(ours.grad, theirs.grad) < tolerance, name


@pytest.mark.filterwarnings("ignore:overflow encountered")
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("spread", [1.0, 12.0, 1000.0])
def test_cross_entropy_holds_for_the_logits_of_a_diverging_run(spread, dtype):
    from yardstick.kernels.cross_entropy import CrossEntropy

    torch.manual_seed(0)
    x, table = (torch.randn(rows, 64, device=DEVICE).bfloat16().float() for rows in (128, 203))
    x[40:] = (x[40:] * spread / 8).bfloat16()  # exact in tf32 too
    targets = torch.randint(203, (128,), device=DEVICE)
    exact = [tensor.double().requires_grad_() for tensor in (x, table)]
    expected = nn.functional.cross_entropy(exact[0] @ exact[1].T, targets, reduction="none")
    expected.mean().backward()

    x, table = x.to(dtype), table.to(dtype)
    for training in (False, True):
        entropy = CrossEntropy(x, table, targets, training)
        torch.testing.assert_close(entropy.losses.double(), expected, rtol=1e-5, atol=1e-3)
    d_x, scaled, odds = entropy.backward(table, 1.0)
    tolerance = 1e-3 if dtype == torch.float32 else 6e-3
    assert relative_error(d_x, exact[0].grad) < tolerance
    assert relative_error(odds.T @ scaled, exact[1].grad) < tolerance


@pytest.mark.parametrize("scale", [1e-3, 10.0])
def test_flat_clipping_is_torchs(scale):
    from yardstick.kernels.clip import clip_flat

    parameter = nn.Parameter(torch.zeros(10_000, device=DEVICE))
    parameter.grad = torch.randn_like(parameter) * scale
    flat = parameter.grad.clone()
    nn.utils.clip_grad_norm_([parameter], 1.0)
    clip_flat(flat, 1.0)
    torch.testing.assert_close(flat, parameter.grad, rtol=1e-5, atol=0)


@pytest.mark.parametrize("shape", [(128, 256), (384, 256), (128, 96)])
def test_muons_kernels_give_its_plain_step(shape):
    if shape == (384, 256) and DEVICE.type == "cpu":
        shape = (256, 128)  # the interpreter is slow
    torch.manual_seed(0)
    sides = [[nn.Parameter(torch.ones(shape, device=DEVICE) / 100) for _ in range(2)] for _ in "ab"]
    plain, fused = (Muon(side, lr=1e-2, weight_decay=10.0) for side in sides)
    plain.fused, fused.fused = False, True
    for _ in range(2):
        for scale, ours, theirs in zip((1e-4, 3.0), *sides, strict=True):
            ours.grad = torch.randn_like(ours) * scale
            theirs.grad = ours.grad.clone()
        plain.step()
        fused.step()
    for ours, theirs in zip(sides[1], sides[0], strict=True):
        assert relative_error(ours - 0.0081, theirs - 0.0081) < 0.03  # less the decayed initial weights
        assert (
            relative_error(*(o.state[p]["momentum_buffer"] for o, p in ((fused, ours), (plain, theirs))))
            < 1e-6
        )


@pytest.mark.parametrize("shape", [(128, 256), (256, 128), (96, 32)])
def test_adding_a_bf16_update_is_torchs(shape):
    from yardstick.optim.muon_kernels import add_update

    parameter = torch.randn(shape, device=DEVICE)
    parameter.grad = torch.zeros_like(parameter)
    update = torch.randn(sorted(shape), device=DEVICE).bfloat16()
    update = update if update.shape == shape else update.T
    expected = parameter.add(update, alpha=-0.3)
    add_update(parameter, update, torch.tensor(-0.3, dtype=torch.float64, device=DEVICE))
    torch.testing.assert_close(parameter, expected)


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
    from yardstick.flashoptim.fused import FusedStep

    torch.manual_seed(0)
    dtype = torch.float32 if spec.weights == "fp32" else torch.bfloat16
    shapes = [(70, 96), (32,), (7, 5), (64, 32)]  # one is not whole groups, and takes the plain path
    if DEVICE.type == "cpu":  # the interpreter takes as long for each block
        shapes[0], shapes[-1] = (14, 96), (30, 32)
    sides = [[nn.Parameter(torch.zeros(shape, dtype=dtype, device=DEVICE)) for shape in shapes] for _ in "ab"]
    plain, fused = (
        PortableOptimizer([{"params": side, "weight_decay": 0.1}], spec, 1e-2, (0.9, 0.95)) for side in sides
    )
    plain.kernel, fused.kernel = None, FusedStep(spec.algorithm)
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


COMPILE_FOR = """
import sys
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget

from yardstick.kernels import attention, mlp, tiles

major = int(sys.argv[1])
driver = SimpleNamespace(get_current_target=lambda: GPUTarget("cuda", 10 * major, 32))
driver.get_current_device = driver.get_current_stream = lambda *_: 0
triton.runtime.driver.set_active(driver)
tiles.generation = attention.generation = lambda _: major
mlp.hopper_product = lambda _: None

def compile_only(fn, compile, is_manual_warmup, **_):
    if not is_manual_warmup:
        print(fn.name, fn.jit_function.preload(compile["specialization_data"]).metadata.shared)
    return not is_manual_warmup

triton.knobs.runtime.jit_cache_hook = compile_only
x, out = torch.zeros(256, 384, dtype=torch.bfloat16), torch.zeros(256, 128, dtype=torch.bfloat16)
mlp.Activation(x, x[:128], x[0], out, out).backward(x, x[:128].T.contiguous(), torch.zeros(2, 128))
attention.Attention(x, 128, 2, out).backward(out, x, None)
"""


@pytest.mark.parametrize(("major", "shared_kib"), [(8, 99), (9, 227)])
def test_kernels_compile_within_each_generations_shared_memory(major, shared_kib):
    """The interpreter does not run the compiler, and a new Triton may change it."""
    environment = os.environ | {"TRITON_INTERPRET": "0"}
    command = [sys.executable, "-c", COMPILE_FOR, str(major)]
    printed = subprocess.check_output(command, cwd=ROOT, env=environment, text=True).split()
    assert len(printed) == 10
    assert max(map(int, printed[1::2])) <= shared_kib * 1024


@pytest.mark.parametrize("epilogue", ["gelu", "swiglu", "odds", "slopes"])
def test_hoppers_products_compile_and_are_cached(epilogue, tmp_path, monkeypatch):
    from yardstick.kernels import pingpong

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    variant = pingpong.Variant(epilogue, n=1024, k=768, keep=1, cluster=2)
    binary = pingpong.compile_kernel(variant)
    assert binary.startswith(b"\x7fELF")
    monkeypatch.setattr(pingpong.nvrtc, "nvrtcCompileProgram", None)
    assert pingpong.compile_kernel(variant) == binary


@pytest.mark.gpu
@pytest.mark.parametrize(("rows", "hidden", "width"), [(128, 256, 64), (384, 1024, 384), (8192, 4096, 1024)])
@pytest.mark.parametrize("gated", [False, True], ids=["gelu", "swiglu"])
def test_cuda_activation_is_autograds(gated, rows, hidden, width):
    from yardstick.kernels.mlp import Activation

    torch.manual_seed(0)
    outputs = hidden // 2 if gated else hidden
    shapes = [(rows, width), (hidden, width), (hidden,), (rows, width), (width, outputs)]
    x, weight, bias, d_out, next_weight = (torch.randn(s, device=DEVICE).bfloat16() / 4 for s in shapes)
    inner = (x.float() @ weight.float().T + (0 if gated else bias)).requires_grad_()
    if gated:
        expected = nn.functional.silu(inner[:, ::2]) * inner[:, 1::2]
    else:
        expected = nn.functional.gelu(inner, approximate="tanh")
    expected.backward(d_out.float() @ next_weight.float())

    for slopes in (None, x.new_empty(rows, hidden)):
        out = x.new_full((rows, outputs), torch.nan)
        activation = Activation(x, weight, None if gated else bias, out, slopes)
        assert relative_error(out, expected) < 3e-3
    sums = None if gated else torch.empty(rows // 128, hidden, device=DEVICE)
    activation.backward(d_out, next_weight, sums)
    assert relative_error(slopes, inner.grad) < 4e-3
    assert gated or relative_error(sums.sum(0), inner.grad.sum(0)) < 4e-3
