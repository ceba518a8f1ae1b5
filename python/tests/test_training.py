import json
import math
import subprocess
import sys
from dataclasses import replace
from itertools import count
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from plans import ROOT, run_to_end, small_corpus, write_shard

from yardstick.optim.arms import ARMS, FLASH
from yardstick.plan import Recipe, Run, Windows
from yardstick.train.divergence import DivergenceWatch
from yardstick.train.trainer import Trainer, lr_factor
from yardstick.train.weights import nudge_weights
from yardstick.workloads.pretraining import engines
from yardstick.workloads.pretraining.batches import draw_batches, validation_rows
from yardstick.workloads.pretraining.engines.plain import PlainEngine, next_token_loss
from yardstick.workloads.pretraining.models.build import build_model
from yardstick.workloads.pretraining.models.gpt import SIZES, Gpt

RECIPE = Recipe(steps=12, batch=4, context=16, lr=3e-3, warmup=2, eval_every=5, eval_batches=2)
CPU = torch.device("cpu")

pytestmark = pytest.mark.usefixtures("on_cpu")


def tiny_run(arm, **recipe):
    return Run(arm, "gpt-tiny", ARMS[arm], replace(RECIPE, **recipe), 0, 0)


def test_models_have_their_published_sizes():
    with torch.device("meta"):
        sizes = {name: sum(p.numel() for p in Gpt(config).parameters()) for name, config in SIZES.items()}
    assert sizes.pop("gpt-124m") == 124_475_904
    assert [round(size / 1e6) for size in sizes.values()] == [0, 7, 30, 82, 355]
    assert sum(p.numel() for p in build_model("resnet50", None, 0, 0).parameters()) == 25_557_032


def test_no_logit_depends_on_a_later_token():
    model, tokens = build_model("gpt-tiny", 128, 16, 0), torch.arange(16)[None]
    before, after = model(tokens), model(tokens.index_fill(1, torch.tensor([9]), 99))
    assert torch.equal(before[:, :9], after[:, :9]) and not torch.equal(before[:, 10], after[:, 10])


def test_a_nudge_moves_weights_by_one_last_place_unit():
    plain, nudged = (build_model("gpt-tiny", 128, 16, 0) for _ in "ab")
    nudge_weights(nudged, 1)
    moves = nudged.tokens.view(torch.int32) - plain.tokens.view(torch.int32)
    assert moves.unique().tolist() == [-1, 1]


@settings(derandomize=True, database=None, deadline=None, max_examples=30)
@given(
    st.integers(0, 2**31 + 9), st.integers(0, 40), st.integers(1, 3), st.sampled_from(["shuffle", "random"])
)
def test_batches_depend_on_the_seed_and_step_alone(seed, start, accumulate, sampling):
    shards = [np.arange(500, dtype=np.uint16), np.arange(1000, 1300, dtype=np.uint16)]
    recipe = replace(RECIPE, accumulate=accumulate, sampling=sampling)
    whole = draw_batches(shards, recipe, seed).take(start + 2)
    assert torch.equal(whole[start:], draw_batches(shards, recipe, seed, start).take(2))
    assert (whole.diff() == 1).all()  # no row crosses a shard's end


def test_shuffling_uses_each_window_once_an_epoch_and_validation_rows_never_repeat():
    shard = np.arange(16 * 20 + 1, dtype=np.uint16)
    assert sorted(draw_batches([shard], RECIPE, 3).take(5)[..., 0].flatten().tolist()) == list(
        range(0, 320, 16)
    )
    assert len(validation_rows(shard, replace(RECIPE, eval_batches=99))) == 20


@pytest.mark.parametrize(
    ("schedule", "share", "factors"),
    [
        ("constant", 0.5, [0.5, 1, 1, 1, 1, 1]),
        ("linear", 0.5, [0.5, 1, 1, 1, 2 / 3, 1 / 3]),
        ("cosine", 1.0, [0.5, 1, 1, 0.8536, 0.5, 0.1464]),
    ],
)
def test_schedules_by_hand(schedule, share, factors):
    recipe = replace(RECIPE, steps=6, schedule=schedule, decay_share=share)
    assert [lr_factor(recipe, step) for step in range(6)] == pytest.approx(factors, abs=1e-4)


@pytest.mark.parametrize(
    ("losses", "onset", "certain"),
    [
        ([25 - step / 10 for step in range(200)], None, False),
        ([4] * 50 + [9] * 40 + [4] * 50, None, False),
        ([4] * 50 + [1e9], None, False),
        ([0.2] * 50 + [1.1] * 200, None, False),
        ([4] * 50 + [9] * 40, 50, False),
        ([4] * 50 + [9] * 120 + [4] * 50, 50, True),
        ([4] * 50 + [math.nan], 50, True),
    ],
)
def test_divergence_rule(losses, onset, certain):
    watch = DivergenceWatch()
    for loss in losses:
        watch.see(loss)
    assert (watch.onset, watch.certain) == (onset, certain)


def test_accumulated_gradients_are_those_of_the_whole_batch():
    tokens, found = torch.randint(128, (8, 17)), []
    for parts in (1, 4):
        model = build_model("gpt-tiny", 128, 16, 0)
        loss = PlainEngine(model, replace(RECIPE, clip=0.1)).gradients(tokens.unflatten(0, (parts, -1)))
        found.append((loss, torch.cat([p.grad.flatten() for p in model.parameters()])))
    torch.testing.assert_close(*found)
    assert float(found[0][1].norm()) == pytest.approx(0.1, rel=1e-3)


class Masked(PlainEngine):
    """Scores the targets below 64 alone, as fine-tuning scores the answers."""

    def loss_sum(self, forward, batch):
        losses = next_token_loss(forward, batch, "none")
        return losses[batch[:, 1:].flatten() < 64].sum()

    def count(self, batch):
        return int((batch[:, 1:] < 64).sum())


def test_a_masked_loss_is_the_mean_over_all_targets_however_they_are_batched():
    tokens, found = torch.randint(128, (8, 17), generator=torch.Generator().manual_seed(0)), []
    for parts in (1, 4):
        engine = Masked(build_model("gpt-tiny", 128, 16, 0), replace(RECIPE, batch=8 // parts))
        loss = engine.gradients(tokens.unflatten(0, (parts, -1)))
        assert engine.evaluate(tokens) == pytest.approx(float(loss), rel=1e-6)
        found.append((loss, [p.grad for p in engine.model.parameters()]))
    torch.testing.assert_close(*found)


@pytest.mark.parametrize("sampling", ["shuffle", "random"])
def test_an_arm_with_another_batch_and_context_is_scored_on_the_same_targets(sampling, tmp_path):
    val, windows = small_corpus().val, Windows(8, 16, sampling)
    reference = validation_rows(val, replace(RECIPE, sampling=sampling))
    run = replace(tiny_run("ref", batch=3, context=8, steps=1), validation=windows)
    assert torch.equal(validation_rows(val, run.recipe, windows)[:, 1:].flatten(), reference[:, 1:].flatten())
    assert run_to_end(run, tmp_path)[0]["eval_tokens"] == 8 * 16


def test_skipped_windows_are_followed_by_others_until_the_shard_ends():
    shard = np.arange(16 * 20 + 1, dtype=np.uint16)
    later = validation_rows(shard, RECIPE, Windows(15, 16, "shuffle", skip=8))
    assert torch.equal(later, validation_rows(shard, RECIPE, Windows(20, 16, "shuffle"))[8:])


def test_runs_that_differ_in_the_learning_rate_share_a_graph_and_keep_their_numbers(tmp_path, monkeypatch):
    run, trainer = tiny_run("ref", steps=3, lr=1e-2, weight_decay=0.5), Trainer(CPU)
    monkeypatch.setattr(PlainEngine, "name", "compiled")
    monkeypatch.setattr(Trainer, "check_graph", lambda _: None)
    run_to_end(tiny_run("ref", steps=2), tmp_path, trainer)
    engine = trainer.engine
    assert run_to_end(run, tmp_path, trainer)[1] == run_to_end(run, tmp_path)[1] and trainer.engine is engine


def test_a_checkpoint_of_another_engine_version_starts_again(tmp_path, monkeypatch):
    run_to_end(tiny_run("ref"), tmp_path, checkpoint=tmp_path / "run.pt", should_stop=lambda: True)
    monkeypatch.setattr(PlainEngine, "numerics", 2)
    record, _ = run_to_end(tiny_run("ref"), tmp_path, checkpoint=tmp_path / "run.pt")
    assert record["environment"]["packages"] == {"yardstick plain": "2"}
    assert record["notes"][-1].startswith("Started again: its checkpoint is from another engine")


@pytest.mark.parametrize(
    ("broken", "name", "note"),
    [
        (0, "kernels", None),
        (
            1,
            "compiled",
            "Fell back to the slower compiled engine: the Triton kernels failed (OSError: no gcc).",
        ),
        (
            2,
            "plain",
            "Fell back to eager mode: the model could not be compiled and captured (OSError: no gcc).",
        ),
    ],
)
def test_each_fall_to_a_slower_engine_leaves_a_note(broken, name, note, monkeypatch):
    builders = [Mock(return_value=SimpleNamespace(name=each)) for each in ("kernels", "compiled")]
    for builder in builders[:broken]:
        builder.side_effect = OSError("no gcc")
    fake = SimpleNamespace(kernel_engine=builders[0], CompiledEngine=builders[1])
    monkeypatch.setattr(engines, "captured", fake, raising=False)
    monkeypatch.setattr("yardstick.workloads.pretraining.workload.has_bf16", lambda _: True)
    run = SimpleNamespace(recipe=RECIPE, transform=None)
    engine, notes = small_corpus().build_engine(torch.nn.Linear(2, 2), run, None)
    assert (engine.name, notes) == (name, [note] if note else [])


def test_arms_share_a_start_learn_and_store_what_they_claim(tmp_path):
    records = {arm: run_to_end(tiny_run(arm, steps=2 if arm == "linear" else 40), tmp_path) for arm in ARMS}
    assert len({record["init_digest"] for record, _ in records.values()}) == 1
    assert records["flash"][1][0] == pytest.approx(records["ref"][1][0], abs=1e-3)
    for arm, storage in (("ref", "fp32"), ("flash", "companded"), ("linear", "linear")):
        assert records[arm][0]["state_check"] == {"momentum": storage, "variance": storage}
    extras = {arm: {"state_trace", "state_error"} & set(record) for arm, (record, _) in records.items()}
    assert extras == {"ref": {"state_error"}, "flash": {"state_trace"}, "linear": {"state_trace"}}
    assert records["flash"][0]["evals"][-1]["loss"] < 4 > records["ref"][0]["evals"][-1]["loss"]


@pytest.mark.parametrize("arm", ["ref", "flash"])
def test_a_run_is_the_same_after_another_seed_and_after_resuming(arm, tmp_path):
    run, trainer, checkpoint = tiny_run(arm), Trainer(CPU), tmp_path / "run.pt"
    first, losses = run_to_end(run, tmp_path)
    assert run_to_end(replace(run, init_seed=1), tmp_path, trainer)[1] != losses
    asked = count(1)
    stopped, part = run_to_end(
        run, tmp_path, trainer, checkpoint=checkpoint, should_stop=lambda: next(asked) == 7
    )
    assert stopped is None and part == losses[:7]
    steps = []
    resumed, again = run_to_end(
        run, tmp_path, checkpoint=checkpoint, on_progress=lambda step, *_: steps.append(step)
    )
    assert (steps[0], again) == (8, losses)
    for key in ("evals", "state_trace", "state_error", "state_check", "storage"):
        assert resumed.get(key) == first.get(key)


class RunsCode:
    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return open, (str(self.marker), "w")


def test_a_checkpoint_that_would_run_code_is_not_loaded(tmp_path):
    torch.save({"history": RunsCode(tmp_path / "ran")}, tmp_path / "run.pt")
    record, losses = run_to_end(tiny_run("ref"), tmp_path, checkpoint=tmp_path / "run.pt")
    assert not (tmp_path / "ran").exists()
    assert len(losses) == 12 and "could not be read" in record["notes"][-1]


def test_gradient_release_gives_the_same_run(tmp_path):
    run = tiny_run("flash", clip=0)
    released, losses = run_to_end(replace(run, optimizer=replace(FLASH, gradient_release=True)), tmp_path)
    assert losses == run_to_end(run, tmp_path)[1]
    assert (released["storage"]["gradients"], released["state_check"]["variance"]) == ({}, "companded")


def test_time_and_divergence_end_a_run_as_a_result(tmp_path):
    timed, _ = run_to_end(replace(tiny_run("ref"), time_budget_s=1e-6), tmp_path)
    assert (timed["stop_reason"], timed["steps"], timed["evals"][-1]["step"]) == ("time", 1, 1)
    blown, losses = run_to_end(tiny_run("ref", lr=1e30), tmp_path)
    assert (blown["stop_reason"], blown["divergence"]["stop"]) == ("diverged", len(losses) - 1)
    assert math.isnan(blown["evals"][-1]["loss"])


def test_the_script_writes_its_csv_json_and_summary_line(tmp_path):
    write_shard(tmp_path / "t.bin", small_corpus().val)
    flags = ["--arm=flash", "--size=gpt-tiny", "--ctx=16", "--max-steps=3", "--time-budget-s=99", "--out=a/b"]
    command = [sys.executable, ROOT / "gpt2_train.py", *flags, "--train-shard=t.bin", "--val-shard=t.bin"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    summary = json.loads((tmp_path / "a/b.json").read_text())
    assert json.loads(done.stdout.splitlines()[-1].removeprefix("SUMMARY ")) == summary
    assert (summary["steps"], summary["tokens"], summary["lr"], len(summary)) == (3, 3 * 8 * 16, 6e-4, 15)
    header, first, *_ = (tmp_path / "a/b.csv").read_text().splitlines()
    assert (header, first.split(",")[::3]) == ("step,elapsed_s,loss,lr", ["0", "2e-06"])
