"""What only a GPU can show: bf16 kernels, CUDA graphs and the flashoptim library."""

import copy
from dataclasses import replace

import pytest
import torch
from plans import run_to_end, user_source
from torch import nn

from yardstick.bench.users_muon import make as make_muon
from yardstick.flashoptim.split import join_weights
from yardstick.flashoptim.state_check import StateEncodingCheck
from yardstick.optim.arms import ARMS, FLASH
from yardstick.optim.build import build_optimizer
from yardstick.optim.fast_step import FastStep
from yardstick.optim.named import NAMED
from yardstick.optim.nested import Combined
from yardstick.plan import OptimizerSpec, Recipe, Run, UserSource
from yardstick.train.trainer import Trainer, release_gpu, set_determinism
from yardstick.train.weights import store_weights_as_bf16
from yardstick.workloads.pretraining.engines.flat import FlatBuffers
from yardstick.workloads.pretraining.engines.plain import PlainEngine
from yardstick.workloads.pretraining.models.build import build_model

pytestmark = pytest.mark.gpu

CUDA = torch.device("cuda")
RECIPE = Recipe(steps=40, batch=8, context=1024, lr=6e-4, warmup=10, eval_every=20, eval_batches=1)


@pytest.fixture(autouse=True)
def empty_gpu():
    yield
    release_gpu()


def relative_error(actual, expected):
    return float((actual.double() - expected.double()).norm() / expected.double().norm())


@pytest.mark.parametrize("narrow", [False, True], ids=["fp32", "bf16"])
@pytest.mark.parametrize("mode", ["deterministic", "free", "before Hopper"])
@pytest.mark.parametrize("size", ["gpt-124m", "llama-124m"])
def test_cuda_kernel_engine_is_as_close_to_fp32_as_plain_autograd(size, mode, narrow, monkeypatch):
    from yardstick.workloads.pretraining.engines.captured import KernelEngine

    if mode == "before Hopper":
        for module in ("tiles", "attention"):
            monkeypatch.setattr(f"yardstick.kernels.{module}.generation", lambda _: 8)
    recipe = replace(RECIPE, accumulate=2, deterministic=mode != "free")
    plain = build_model(size, None, 1024, seed=0).cuda()
    if narrow:
        store_weights_as_bf16(plain)
    fast, exact = copy.deepcopy(plain), copy.deepcopy(plain).float()
    tokens = torch.randint(2000, (2, 8, 1025), device=CUDA)
    for batch in tokens:
        (
            nn.functional.cross_entropy(exact(batch[:, :-1]).flatten(0, 1), batch[:, 1:].flatten()) / 2
        ).backward()
    nn.utils.clip_grad_norm_(exact.parameters(), 1.0)

    engines = (KernelEngine(fast, recipe), PlainEngine(plain, recipe))
    ours, theirs = (float(engine.gradients(tokens)) for engine in engines)
    assert ours == pytest.approx(theirs, abs=2e-3)
    ours, theirs = (engine.evaluate(tokens.flatten(0, 1).repeat(2, 1)[:-3]) for engine in engines)
    assert ours == pytest.approx(theirs, abs=5e-4)
    for (name, a), b, c in zip(fast.named_parameters(), plain.parameters(), exact.parameters(), strict=True):
        assert a.grad.dtype == b.grad.dtype
        assert relative_error(a.grad, c.grad) < 1.5 * relative_error(b.grad, c.grad) + 1e-3, name


class ParallelBranches(nn.Module):
    """The two biases get equal gradients."""

    def __init__(self):
        super().__init__()
        self.tokens, self.left, self.right = nn.Embedding(64, 64), nn.Linear(64, 64), nn.Linear(64, 64)

    def forward(self, inputs):
        x = self.tokens(inputs)
        return self.left(x) + self.right(x.tanh()) + x


def test_cuda_compiled_engine_clips_and_accumulates_equal_gradients_once():
    from yardstick.workloads.pretraining.engines.captured import CompiledEngine

    recipe, plain = replace(RECIPE, context=64, accumulate=2, clip=0.01), ParallelBranches().cuda()
    fast, tokens = copy.deepcopy(plain), torch.randint(64, (2, 8, 65), device=CUDA)
    for engine in (CompiledEngine(fast, recipe), PlainEngine(plain, recipe)):
        engine.gradients(tokens)
    for ours, theirs in zip(fast.parameters(), plain.parameters(), strict=True):
        assert relative_error(ours.grad, theirs.grad) < 0.03


def two_layers():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(768, 768), nn.Linear(768, 768)).cuda()
    store_weights_as_bf16(model)
    return model


def give_gradients(*models):
    for twins in zip(*(model.parameters() for model in models), strict=True):
        gradient = torch.randn_like(twins[0]) * torch.randn_like(twins[0]).exp() / 100
        for twin in twins:
            twin.grad = gradient.clone()


@pytest.mark.parametrize("algorithm", ["adamw", "lion", "sgd"])
@pytest.mark.parametrize("fused", [False, True])
def test_cuda_portable_optimizer_follows_the_library_step_by_step(algorithm, fused):
    spec, models = replace(FLASH, algorithm=algorithm), (two_layers(), two_layers())
    library = build_optimizer(models[0], spec, RECIPE)
    portable = build_optimizer(models[1], replace(spec, implementation="portable"), RECIPE).optimizer
    assert library.implementation == "flashoptim"
    if not fused:
        portable.kernel = None
    for _ in range(25):
        give_gradients(*models)
        library.optimizer.step()
        portable.step()
        for theirs, ours in zip(*(model.parameters() for model in models), strict=True):
            held, state = library.optimizer.state[theirs], portable.state[ours]
            apart = (join_weights(theirs.data, held["error_bits"]) - portable.master_weights(ours)).abs()
            assert float((apart > 1e-4 * theirs.abs() + 1e-8).float().mean()) < 2e-3
            # Both go on from the library's state, so that a rounding tie is counted once.
            ours.data.copy_(theirs)
            state["correction"].copy_(held["error_bits"])
            for name, key in zip(
                ("momentum", "variance"), library.optimizer.quantized_state_spec, strict=False
            ):
                if name in state:
                    differences = (state[name].int() - held[key].quantized.int()).abs()
                    assert int(differences.max()) <= 1 and float(differences.float().mean()) < 1e-2
                    torch.testing.assert_close(
                        state[f"{name}_scales"], held[key].scales, rtol=1e-3, atol=1e-7
                    )
                    state[name].copy_(held[key].quantized)
                    state[f"{name}_scales"].copy_(held[key].scales)


def users_muon(model):
    return Combined(make_muon(model, RECIPE.lr))


def built(**spec):
    return lambda model: build_optimizer(model, OptimizerSpec(**spec), RECIPE).optimizer


FAST_STEPS = {
    "flash": built(**vars(FLASH)),
    "flash lion": built(**vars(FLASH) | {"algorithm": "lion"}),
    "flash sgd": built(**vars(FLASH) | {"algorithm": "sgd"}),
    "flash, bf16 states": built(**vars(FLASH) | {"momentum": "bf16", "variance": "bf16"}),
    "bitsandbytes": built(kind="import", path="bitsandbytes.optim.AdamW8bit"),
    "torchao": built(kind="import", path="torchao.optim.AdamW8bit"),
    "torch's muon": users_muon,
}


@pytest.mark.parametrize("name", FAST_STEPS)
def test_cuda_fast_step_gives_the_optimizers_own_bits(name):
    if name in ("bitsandbytes", "torchao"):
        pytest.importorskip(name)
    models = [build_model("gpt-7m", 256, 64, seed=0).cuda() for _ in "ab"]
    if name == "torchao":  # which compiles for each shape
        set_determinism(True)
        models = [two_layers().float() for _ in "ab"]
    for model in models:
        if name.startswith("flash"):
            store_weights_as_bf16(model)
        FlatBuffers(model, torch.bfloat16, {p: 1 for p in model.parameters() if p.dim() == 1})
    own, ours = (FAST_STEPS[name](model) for model in models)
    step = FastStep(ours)
    assert step.steps
    for index in range(40):
        for a, b in zip(*(model.parameters() for model in models), strict=True):
            b.grad.copy_(a.grad.normal_(std=0.01))
        for group in (*own.param_groups, *ours.param_groups):
            lr = RECIPE.lr * (index + 1) / 37
            group["lr"] = group["lr"].fill_(lr) if torch.is_tensor(group["lr"]) else lr
            group["weight_decay"] *= 0.5 if index == 20 else 1  # which a graph would have frozen
        own.step()
        step()
    assert all(map(torch.equal, models[0].parameters(), models[1].parameters()))


@pytest.mark.parametrize("name", NAMED)
def test_cuda_named_optimizer_trains_on_the_kernels_and_resumes_exactly(name, tmp_path):
    spec = OptimizerSpec("named", name=name, weights="bf16" if name == "kahan" else "fp32")
    size = "gpt-7m" if name == "muon" else "gpt-tiny"  # wide enough for Muon's kernels
    run, checkpoint = Run(name, size, spec, replace(RECIPE, context=128, lr=5e-3), 0, 0), tmp_path / "run.pt"
    whole, losses = run_to_end(run, tmp_path)
    assert (whole["engine"], whole["notes"]) == ("kernels", [])
    assert whole["evals"][-1]["loss"] < losses[0] - 0.5
    answers = iter([False, True])
    run_to_end(run, tmp_path, checkpoint=checkpoint, should_stop=lambda: next(answers))
    resumed, again = run_to_end(run, tmp_path, checkpoint=checkpoint)
    assert (again, resumed["evals"], resumed["notes"]) == (losses, whole["evals"], [])


def test_cuda_state_check_sees_that_the_library_ignores_a_linear_spec():
    from flashoptim import FlashAdamW
    from flashoptim.optimizers import QuantizedTensorSpec

    class ToldToBeLinear(FlashAdamW):
        def _quantized_state_spec(self):
            return {
                key: QuantizedTensorSpec(key == "exp_avg", False, False) for key in ("exp_avg", "exp_avg_sq")
            }

    model = two_layers()
    optimizer = ToldToBeLinear([model[0].weight], betas=RECIPE.betas)
    witness = StateEncodingCheck(optimizer, "adamw", RECIPE)
    give_gradients(model)
    optimizer.step()
    assert witness.judge() == {"momentum": "companded", "variance": "companded"}


@pytest.mark.parametrize("arm", ["ref", "flash"])
def test_cuda_run_repeats_bit_for_bit_after_another_seed_and_after_a_resume(arm, tmp_path):
    run, trainer = Run(arm, "gpt-124m", ARMS[arm], RECIPE, 0, 0), Trainer(CUDA)
    first, losses = run_to_end(run, tmp_path, trainer)
    assert (first["engine"], first["implementation"]) == (
        "kernels",
        {"ref": "torch", "flash": "flashoptim"}[arm],
    )
    assert first["evals"][-1]["loss"] < 8
    assert first["peak_bytes"] > 3 << 30  # the activations alone take that
    assert run_to_end(replace(run, repeat=1), tmp_path, trainer)[1] != losses

    answers, checkpoint = iter([False, True]), tmp_path / "run.pt"
    stopped, part = run_to_end(
        run, tmp_path, trainer, checkpoint=checkpoint, should_stop=lambda: next(answers)
    )
    assert stopped is None and part == losses[:20]
    resumed, again = run_to_end(run, tmp_path, checkpoint=checkpoint)
    assert (again, resumed["evals"], resumed["notes"]) == (losses, first["evals"], [])


USER_FILE = """
import torch
from torch import nn

class Branching(nn.Sequential):
    def forward(self, x):
        return super().forward(x) if x.sum().item() >= 0 else None

def model(vocab, context, branching=False):
    return (Branching if branching else nn.Sequential)(nn.Embedding(vocab, 64), nn.Linear(64, vocab))

def hooked(model, lr):
    model.register_forward_hook(lambda *_: None)
    return torch.optim.AdamW(model.parameters(), lr=lr)
"""


def test_cuda_users_code_is_compiled_or_says_why_not(tmp_path):
    source = UserSource(
        tmp_path / "own.py", user_source(tmp_path, "own.py", USER_FILE)["sha256"], "model", {}
    )
    run = Run("own", source, ARMS["ref"], replace(RECIPE, context=64, lr=1e-2, accumulate=2), 0, 0)
    compiled, _ = run_to_end(run, tmp_path)
    assert (compiled["engine"], compiled["notes"]) == ("compiled", [])

    fallen, _ = run_to_end(replace(run, model=replace(source, args={"branching": True})), tmp_path)
    assert fallen["engine"] == "plain" and "could not be compiled" in fallen["notes"][0]
    assert compiled["evals"][-1]["loss"] == pytest.approx(fallen["evals"][-1]["loss"], abs=5e-3)

    hooked, _ = run_to_end(
        replace(run, optimizer=OptimizerSpec("file", source=replace(source, factory="hooked"))), tmp_path
    )
    assert hooked["engine"] == "plain" and "hooks" in hooked["notes"][0]
