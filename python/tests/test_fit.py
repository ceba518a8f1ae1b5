"""The estimates of `yardstick fit`, against recorded H100 peaks and real steps on the CPU."""

import json
from functools import cache
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from yardstick.errors import InputError
from yardstick.fit import estimate, validate
from yardstick.fit.__main__ import read_arm
from yardstick.fit.estimate import GB, Arm, Estimate
from yardstick.fit.models import Model
from yardstick.fit.validate import ARMS, Case, shape
from yardstick.optim.build import build_optimizer
from yardstick.optim.storage import measure_storage
from yardstick.plan import OptimizerSpec
from yardstick.workloads.pretraining.models.build import build_model

REF, FLASH, LORA = (ARMS[name] for name in ("ref", "flash", "lora"))
DATA = Path(__file__).parents[2] / "data"
PROBES = sorted(
    path for study in ("h100-wikipedia", "h100-8bit") for path in DATA.glob(f"{study}/probes/*_gpt-*.json")
)


@cache
def built_in(name, context=1024):
    return Model(name, context)


def test_every_recorded_h100_probe():
    assert len(PROBES) > 30
    for path in PROBES:
        record = json.loads(path.read_text())
        task = record["task"]
        found = Estimate(built_in(task["model"], task["context"]), read_arm(task), False)
        parts = {"weights": found.weights, "gradients": found.gradients, "optimizer": found.optimizer}
        stored = {part: sum(record["storage"][part].values()) for part in parts}
        assert parts == pytest.approx(stored, rel=5e-4), path.name
        assert found.peak(task["batch"]) == pytest.approx(record["peak_bytes"], rel=0.015), path.name
        assert found.max_batch(record["peak_bytes"] + estimate.CUDA_CONTEXT) < task["batch"], path.name


def test_the_recorded_peaks_of_hub_architectures():
    """Every row held when it was measured. Today's code must still give a sample's estimates."""
    _machine, *rows = map(json.loads, (DATA / "h100-fit/peaks.jsonl").read_text().splitlines())
    assert {row["model"] for row in rows} == set(validate.MODELS)
    assert [row for row in rows if not validate.holds(row)] == []
    for case in (
        Case("neox-0.2b", "bitsandbytes", False),
        Case("gemma-0.8b", "lora", True),
        Case("llama-8b", "flash", False),
    ):
        found, own = case.estimate(), [row for row in rows if vars(case).items() <= row.items()]
        assert own, case
        for row in own:
            if row["peak_bytes"] is None:
                assert found.max_batch(row["gpu_gb"] * GB) < row["batch"], row
            else:
                assert found.peak(row["batch"]) == pytest.approx(row["peak_bytes"], rel=0.03), row


@pytest.mark.parametrize(
    ("model", "arm", "checkpointing", "batch"),
    [("neox-0.2b", "ref", True, 30), ("neox-0.2b", "lora", False, 21)],
)
def test_a_batch_that_fragmentation_kept_out_of_24_gb_is_not_offered(model, arm, checkpointing, batch):
    """Each ran out of memory on an H100 held to that size, although its peak is 5% below."""
    found = Case(model, arm, checkpointing).estimate()
    assert found.peak(batch) * 1.05 + estimate.CUDA_CONTEXT < 24 * GB < found.needed(batch)


@pytest.mark.parametrize(
    ("kind", "arm", "checkpointing"),
    [("llama", LORA, True), ("gpt_neox", REF, False), ("gemma3_text", REF, True)],
)
def test_a_real_step_on_the_cpu(kind, arm, checkpointing):
    config = shape(kind, 3, 64, 256, 4, 2, 512) | ({"sliding_window": 32} if kind == "gemma3_text" else {})
    found = Estimate(Model(kind, 64, config, on_gpu=False), arm, checkpointing)
    real = validate.measure(Model(kind, 64, config), arm, checkpointing, 4, torch.device("cpu"))
    assert found.peak(4) == pytest.approx(real, rel=0.04)


@pytest.mark.parametrize("name", ["muon", "adafactor"])
def test_a_traced_state_is_the_real_one(name):
    spec, model = OptimizerSpec(kind="named", name=name), build_model("gpt-tiny", None, 64, seed=0)
    optimizer = build_optimizer(model, spec, validate.RECIPE).optimizer
    model(torch.zeros(1, 8, dtype=torch.long)).sum().backward()
    optimizer.step()
    real = sum(measure_storage(model, optimizer, False)["optimizer"].values())
    assert Estimate(built_in("gpt-tiny", 64), Arm(name, spec), False).optimizer == pytest.approx(
        real, abs=128
    )


@pytest.mark.parametrize("kind", ["llama", "mixtral", "opt"])
def test_one_trace_gives_another_batch_exactly(kind, monkeypatch):
    """Widths of 11 and 13 times a power of two, and a context of 17, must not pass for the batch."""
    config = shape(kind, 2, 176, 416, 2, 2, 512)
    first = Estimate(Model(kind, 17, config), FLASH, True)
    monkeypatch.setattr(estimate, "_telling_prime", lambda _: 101)
    assert Estimate(Model(kind, 17, config), FLASH, True).peak(101) == first.peak(101)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.floats(0.1, 200), st.sampled_from([REF, FLASH]), st.booleans())
def test_the_largest_batch_fits_and_the_next_does_not(size, arm, checkpointing):
    found = Estimate(built_in("llama-30m"), arm, checkpointing)
    batch = found.max_batch(size * GB)
    assert found.needed(batch + 1) > size * GB
    assert batch == 0 or found.needed(batch) <= size * GB


def test_accumulation_holds_the_gradients_and_sharding_divides_the_state():
    alone, accumulating, sharded = (
        Estimate(built_in("gpt-30m"), REF, False, **options)
        for options in ({}, {"accumulates": True}, {"gpus": 4})
    )
    assert accumulating.peak(8) - alone.peak(8) == pytest.approx(alone.gradients, rel=0.01)
    assert sharded.state == pytest.approx(alone.state / 4)
    assert sharded.peak(9) - sharded.peak(8) == alone.peak(9) - alone.peak(8)
    assert sharded.workspace - alone.workspace > 3 * 4 * 50304 * 384  # the embedding, whole


def test_adapters_on_routed_experts_are_counted():
    config = shape("qwen3_moe", 2, 64, 256, 4, 2, 512) | {"num_experts": 8, "moe_intermediate_size": 32}
    found = Estimate(Model("moe", 64, config), LORA, False)
    assert found.gradients > 2 * 8 * 16 * (64 + 64 + 32 + 64) * 4  # layers, experts, rank, widths, bytes


def test_a_model_that_branches_on_its_data_is_refused():
    model = Model("gpt-tiny", 64, None)
    model.module.register_forward_hook(lambda _, __, logits: logits if logits.isfinite().all() else None)
    with pytest.raises(InputError, match="control flow depends on the data"):
        Estimate(model, REF, False)


def test_remote_code_is_not_offered():
    with pytest.raises(InputError, match="does not recognize this architecture"):
        Model("a/b", 64, {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}})
