import hashlib
import sys
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest
import torch
from plans import probe_memory, run_to_end, small_corpus

from yardstick.errors import InputError
from yardstick.optim.arms import FLASH
from yardstick.optim.build import build_optimizer
from yardstick.plan import OptimizerSpec, Probe, Recipe, Run, UserSource
from yardstick.sources import load_factory
from yardstick.supervise.locks import DeviceTurn
from yardstick.train.trainer import Trainer
from yardstick.workloads.pretraining.engines.plain import PlainEngine

FILE = Path(__file__).with_name("own_code.py")
RECIPE = Recipe(8, 2, 16, 3e-3, warmup=2, schedule="linear", decay_share=0.5, eval_every=2, eval_batches=1)

pytestmark = pytest.mark.usefixtures("on_cpu")


def own(factory, **args):
    return UserSource(FILE, hashlib.sha256(FILE.read_bytes()).hexdigest(), factory, args)


def run_of(factory, weights="fp32", **args):
    return Run(
        "own", "gpt-tiny", OptimizerSpec("file", weights=weights, source=own(factory, **args)), RECIPE, 0, 0
    )


def forget_user_code():
    """As a new worker has."""
    for name in [name for name in sys.modules if name.startswith("yardstick_user_")]:
        del sys.modules[name]


def stop_half_way(run, folder):
    asked = count(1)
    run_to_end(run, folder, checkpoint=folder / "run.pt", should_stop=lambda: next(asked) == 3)


@pytest.mark.parametrize(
    ("run", "note"),
    [
        (run_of("Pair"), None),
        (run_of("Master", "bf16"), None),
        (Run("own", own("Recurrent"), FLASH, RECIPE, 0, 0), None),
        (run_of("Master", "bf16", hidden=True), "does not restore"),
        (run_of("Skipping"), None),
        (run_of("Skipping", generator=True), "keeps state in `rng`"),
        (run_of("Waiting"), None),
        (run_of("counted_by_closure"), None),
        (run_of("Sam"), None),
        (run_of("Newton"), None),
        (run_of("lbfgs"), None),
        (Run("own", own("Annealed"), FLASH, RECIPE, 0, 0), None),
        (run_of("unsaveable"), "cannot be saved"),
    ],
)
def test_a_stopped_run_ends_as_an_unbroken_one_and_says_if_it_could_not_resume(run, note, tmp_path):
    forget_user_code()
    _, losses = run_to_end(run, tmp_path)
    forget_user_code()
    stop_half_way(run, tmp_path)
    forget_user_code()
    record, again = run_to_end(run, tmp_path, checkpoint=tmp_path / "run.pt", checkpoint_every_s=0)
    assert again == losses
    assert [note in text for text in record["notes"][1:]] == ([True] if note else [])


def test_a_checkpoint_from_another_device_is_left_alone(tmp_path):
    stop_half_way(run_of("Pair"), tmp_path)
    content = torch.load(tmp_path / "run.pt")
    content["environment"]["device"] = "a GPU"
    torch.save(content, tmp_path / "run.pt")
    with pytest.raises(InputError, match="3 steps made on a GPU"):
        run_to_end(run_of("Pair"), tmp_path, checkpoint=tmp_path / "run.pt")


def test_the_schedule_reaches_wrapped_optimizers():
    trainer = Trainer(torch.device("cpu"))
    trainer.begin(run_of("Pair"), small_corpus())
    trainer.set_lr(0)
    assert [part.param_groups[0]["lr"] for part in trainer.optimizer.parts] == pytest.approx([0.015, 0.0015])


def test_a_class_that_passes_its_options_on_gets_the_recipes():
    spec = OptimizerSpec("import", path="own_code.Passing")
    group = build_optimizer(torch.nn.Linear(2, 2), spec, RECIPE).optimizer.param_groups[0]
    assert (group["lr"], group["betas"]) == (3e-3, (0.9, 0.95))
    with pytest.raises(InputError, match="factory in your own file"):
        build_optimizer(torch.nn.Linear(2, 2), replace(spec, path="torch.optim.Muon"), RECIPE)


class AsIfCaptured(PlainEngine):
    name = "compiled"


@pytest.mark.parametrize(
    ("factory", "reason"),
    [
        ("Master", "replaces weights"),
        ("Sam", "needs a closure"),
        ("lbfgs", "needs a closure"),
        ("Newton", "differentiates the gradients"),
    ],
)
def test_an_optimizer_that_a_graph_cannot_serve_falls_back_to_eager_mode(
    factory, reason, tmp_path, monkeypatch
):
    def choose(_, model, run, why):
        return (PlainEngine(model, run.recipe), [why]) if why else (AsIfCaptured(model, run.recipe), [])

    forget_user_code()
    _, losses = run_to_end(run_of(factory), tmp_path)
    forget_user_code()
    monkeypatch.setattr("yardstick.workloads.pretraining.workload.Pretraining.build_engine", choose)
    record, again = run_to_end(run_of(factory), tmp_path)
    assert (record["engine"], again) == ("plain", losses) and reason in record["notes"][0]
    assert record["evals"][-1]["loss"] < record["evals"][0]["loss"] and "state_check" not in record


def test_starting_again_undoes_what_the_first_try_did_to_globals(tmp_path):
    forget_user_code()
    run_to_end(run_of("Newton"), tmp_path)
    assert load_factory(own("Newton")).steps == RECIPE.steps


@pytest.mark.parametrize("factory", ["Sam", "Newton"])
def test_such_an_optimizer_is_probed(factory, tmp_path):
    forget_user_code()
    probe = Probe("own", "gpt-tiny", run_of(factory).optimizer, 2, 16)
    record = probe_memory(probe, None, torch.device("cpu"), DeviceTurn(tmp_path / "turn"))
    assert record["step_ms"] is None and record["peak_bytes"] > 8 * record["n_params"]
