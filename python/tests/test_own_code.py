import hashlib
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest
import torch
from plans import run_to_end

from yardstick.errors import InputError
from yardstick.optim.arms import FLASH
from yardstick.optim.build import build_optimizer
from yardstick.plan import OptimizerSpec, Recipe, Run, UserSource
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
        (run_of("unsaveable"), "cannot be saved"),
    ],
)
def test_a_stopped_run_ends_as_an_unbroken_one_and_says_if_it_could_not_resume(run, note, tmp_path):
    _, losses = run_to_end(run, tmp_path)
    stop_half_way(run, tmp_path)
    record, again = run_to_end(run, tmp_path, checkpoint=tmp_path / "run.pt", checkpoint_every_s=0)
    assert again == losses
    assert [note in text for text in record["notes"][1:]] == ([True] if note else [])


def test_a_checkpoint_from_another_device_is_left_alone(tmp_path):
    stop_half_way(run_of("Pair"), tmp_path)
    content = torch.load(tmp_path / "run.pt")
    content["environment"]["device"] = "a card"
    torch.save(content, tmp_path / "run.pt")
    with pytest.raises(InputError, match="3 steps made on a card"):
        run_to_end(run_of("Pair"), tmp_path, checkpoint=tmp_path / "run.pt")


def test_the_schedule_reaches_wrapped_optimizers():
    trainer = Trainer(torch.device("cpu"))
    trainer.begin(run_of("Pair"), 128)
    trainer.set_rate(0.5)
    assert [part.param_groups[0]["lr"] for part in trainer.optimizer.parts] == pytest.approx([0.015, 0.0015])


def test_a_class_that_passes_its_options_on_gets_the_recipes():
    spec = OptimizerSpec("import", path="own_code.Passing")
    group = build_optimizer(torch.nn.Linear(2, 2), spec, RECIPE).optimizer.param_groups[0]
    assert (group["lr"], group["betas"]) == (3e-3, (0.9, 0.95))
    with pytest.raises(InputError, match="factory in your own file"):
        build_optimizer(torch.nn.Linear(2, 2), replace(spec, path="torch.optim.Muon"), RECIPE)


class AsIfCaptured(PlainEngine):
    name = "compiled"


def test_an_optimizer_that_rebinds_weights_leaves_the_graph(tmp_path, monkeypatch):
    _, losses = run_to_end(run_of("Master"), tmp_path)
    monkeypatch.setattr(
        "yardstick.train.trainer.choose_engine", lambda model, recipe, _: (AsIfCaptured(model, recipe), [])
    )
    record, again = run_to_end(run_of("Master"), tmp_path)
    assert (record["engine"], again) == ("plain", losses) and "replaces weights" in record["notes"][0]
