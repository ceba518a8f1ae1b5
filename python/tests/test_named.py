"""The named optimizers, and factories that return several."""

import copy
from dataclasses import replace

import pytest
import torch
import transformers
from plans import run_to_end, user_source
from torch import nn

from yardstick.errors import InputError
from yardstick.optim.build import build_optimizer
from yardstick.optim.muon import hidden_matrices
from yardstick.optim.named import NAMED
from yardstick.plan import OptimizerSpec, Recipe, Run, UserSource
from yardstick.workloads.pretraining.models.build import build_model

RECIPE = Recipe(steps=12, batch=8, context=16, lr=4e-3, warmup=2, eval_every=4, eval_batches=2)


def named(name):
    return OptimizerSpec("named", name=name, weights="bf16" if name == "kahan" else "fp32")


@pytest.fixture(autouse=True)
def without_compiling():
    """torchao compiles its step, which takes minutes on a CPU."""
    with torch.compiler.set_stance("force_eager"):
        yield


@pytest.mark.parametrize("model_name", ["gpt-tiny", "llama-tiny"])
def test_muon_is_torchs_muon_beside_adamw(model_name):
    ours = build_model(model_name, 96, 16, seed=0)
    theirs, start = copy.deepcopy(ours), copy.deepcopy(ours)
    hidden = {p for p in theirs.blocks.parameters() if p.dim() == 2}
    rest = [{"params": [p], "weight_decay": 0.1 * (p.dim() - 1)} for p in set(theirs.parameters()) - hidden]
    optimizers = [
        build_optimizer(ours, named("muon"), RECIPE).optimizer,
        torch.optim.Muon(list(hidden), RECIPE.lr, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(rest, RECIPE.lr, RECIPE.betas),
    ]
    for _ in range(4):
        for a, b in zip(ours.parameters(), theirs.parameters(), strict=True):
            a.grad = torch.randn_like(a) / 100
            b.grad = a.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    for (name, a), b, c in zip(ours.named_parameters(), theirs.parameters(), start.parameters(), strict=True):
        assert (a - b).norm() < (0.02 if b in hidden else 1e-4) * (b - c).norm(), name


def test_muon_takes_each_expert_as_a_matrix():
    sizes = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 1, "vocab_size": 32}
    config = transformers.MixtralConfig(num_attention_heads=2, num_key_value_heads=2, **sizes)
    model = transformers.MixtralForCausalLM(config)
    stacks = [p for p in model.parameters() if p.dim() == 3]
    theirs = [nn.Parameter(matrix.detach().clone()) for stack in stacks for matrix in stack]
    start = [matrix.detach().clone() for matrix in theirs]
    for stack in stacks:
        stack.grad = torch.randn_like(stack)
    for matrix, gradient in zip(theirs, (each for stack in stacks for each in stack.grad), strict=True):
        matrix.grad = gradient.clone()
    build_optimizer(model, named("muon"), RECIPE).optimizer.step()
    torch.optim.Muon(theirs, RECIPE.lr, weight_decay=0.1, adjust_lr_fn="match_rms_adamw").step()
    assert len(theirs) == 16
    for a, b, c in zip((each for stack in stacks for each in stack), theirs, start, strict=True):
        assert (a - b).norm() < 0.03 * (b - c).norm()


def test_muon_leaves_out_a_users_embeddings_and_head():
    model = nn.Sequential(nn.Embedding(50, 8), nn.Linear(8, 50), nn.Linear(50, 8), nn.Linear(8, 50))
    assert [id(p) for p in hidden_matrices(model)] == [id(model[1].weight), id(model[2].weight)]


@pytest.mark.parametrize("name", NAMED)
def test_named_optimizer_learns_and_resumes_exactly(name, tmp_path, on_cpu):
    run, checkpoint = Run(name, "gpt-tiny", named(name), RECIPE, 0, 0), tmp_path / "run.pt"
    whole, losses = run_to_end(run, tmp_path)
    assert whole["evals"][-1]["loss"] < losses[0] - 0.15
    assert set(whole["environment"]["packages"]) >= set(NAMED[name].packages)
    answers = iter([False] * 6 + [True])
    assert run_to_end(run, tmp_path, checkpoint=checkpoint, should_stop=lambda: next(answers))[0] is None
    resumed, again = run_to_end(run, tmp_path, checkpoint=checkpoint)
    assert (again, resumed["evals"], resumed["notes"]) == (losses, whole["evals"], whole["notes"])


def test_adafactor_steps_by_the_learning_rate_whatever_the_scale():
    layer = nn.Linear(64, 64, bias=False)
    before, layer.weight.grad = layer.weight.detach().clone(), torch.randn(64, 64) * 1e-6
    layer.weight.grad[0] = 0  # as a position that no batch uses
    build_optimizer(layer, named("adafactor"), replace(RECIPE, weight_decay=0)).optimizer.step()
    assert (layer.weight - before).square().mean().sqrt().item() == pytest.approx(RECIPE.lr, rel=0.05)


def test_kahan_keeps_a_weight_decay_that_bf16_would_round_away():
    layer = nn.Linear(64, 64, bias=False).bfloat16()
    before = layer.weight.float().norm().item()
    optimizer = build_optimizer(layer, named("kahan"), replace(RECIPE, lr=1e-3)).optimizer
    for _ in range(300):
        layer.weight.grad = torch.zeros_like(layer.weight)
        optimizer.step()
    assert layer.weight.float().norm().item() / before == pytest.approx((1 - 1e-4) ** 300, abs=2e-3)


FACTORIES = """
import torch
import transformers

def whole(model, lr):
    return torch.optim.Adam(model.parameters(), lr)

def halves(model, lr):
    parameters = list(model.parameters())
    return [torch.optim.Adam(parameters[:5], lr), torch.optim.Adam(parameters[5:], lr)]

def twice(model, lr):
    return [whole(model, lr), whole(model, lr)]

def scheduled(model, lr):
    return [optimizer := whole(model, lr), torch.optim.lr_scheduler.StepLR(optimizer, 1)]
"""


def own(folder, factory):
    source = UserSource(folder / "own.py", user_source(folder, "own.py", FACTORIES)["sha256"], factory, {})
    return Run(factory, "gpt-tiny", OptimizerSpec("file", source=source), RECIPE, 0, 0)


def test_a_list_of_optimizers_trains_as_one(tmp_path, on_cpu):
    (whole, losses), (halves, again) = (run_to_end(own(tmp_path, f), tmp_path) for f in ("whole", "halves"))
    assert (again, halves["storage"]) == (losses, whole["storage"])


@pytest.mark.parametrize(("factory", "cause"), [("twice", "the same parameter"), ("scheduled", "StepLR")])
def test_a_bad_list_is_refused(factory, cause, tmp_path, on_cpu):
    with pytest.raises(InputError, match=cause):
        run_to_end(own(tmp_path, factory), tmp_path)


def test_lbfgs_trains_by_its_import_path(tmp_path, on_cpu):
    spec = OptimizerSpec("import", path="torch.optim.LBFGS", args={"max_iter": 2})
    run = Run("lbfgs", "gpt-tiny", spec, replace(RECIPE, batch=64, steps=6, lr=0.3), 0, 0)
    record, losses = run_to_end(run, tmp_path)
    assert record["evals"][-1]["loss"] < losses[0] - 0.02
