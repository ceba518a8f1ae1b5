from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from yardstick.errors import InputError
from yardstick.flashoptim.portable import PortableOptimizer
from yardstick.flashoptim.quantise import Codec
from yardstick.flashoptim.split import join_weights, split_weights
from yardstick.flashoptim.state_check import identify_storage
from yardstick.flashoptim.trace import measure_state_error, trace_next_step
from yardstick.optim.arms import ARMS, FLASH
from yardstick.optim.build import build_optimizer
from yardstick.optim.nested import switch_mode
from yardstick.optim.storage import bytes_by_dtype
from yardstick.plan import OptimizerSpec, Recipe

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)
RECIPE = Recipe(steps=1, batch=1, context=1, lr=1e-2, warmup=0)


def portable(spec, values, decay=0.1, lr=1e-2):
    parameter = nn.Parameter(values.clone())
    return parameter, PortableOptimizer(
        [{"params": [parameter], "weight_decay": decay}], spec, lr, (0.9, 0.95)
    )


@seeded
@given(st.lists(st.floats(-(2.0**127), 2.0**127, width=32), min_size=1))
def test_split_weights_come_back_within_half_a_correction_step(numbers):
    master = torch.tensor(numbers)
    for dtype, levels in ((torch.int8, 127), (torch.int16, 32767)):
        rounded, correction = split_weights(master, dtype)
        half_step = rounded.double().abs().clamp(min=2.0**-126).log2().floor().exp2() / 256
        error = (join_weights(rounded, correction).double() - master.double()).abs()
        assert torch.equal(rounded, master.bfloat16())
        assert (error <= half_step * (0.51 / levels + 2.0**-16)).all()


def test_split_by_hand():
    rounded, correction = split_weights(torch.tensor([1 + 2**-10, -2 - 2**-9, 0.0]), torch.int8)
    assert (rounded.tolist(), correction.tolist()) == ([1, -2, 0], [32, -32, 0])


@pytest.mark.parametrize(
    ("state", "storage", "values", "codes", "scale"),
    [
        ("momentum", "companded", [-2, 0.5, 0], [-127, 51, 0], 2),  # 2 * 0.25 / 1.25 * 127 = 50.8
        ("momentum", "linear", [-2, 0.5, 0], [-127, 32, 0], 2),
        ("variance", "companded", [16, 1, 0.01], [255, 64, 6], 4),
        ("variance", "linear", [16, 1, 0.01], [255, 16, 0], 16),
    ],
)
def test_codes_by_hand(state, storage, values, codes, scale):
    stored, scales = Codec(state, storage).encode(torch.tensor(values, dtype=torch.float32))
    assert (stored.tolist(), scales.tolist()) == (codes, [scale])
    assert (stored.dtype, scales.dtype) == (torch.int8 if state == "momentum" else torch.uint8, torch.float16)


@seeded
@given(
    st.lists(st.floats(-100, 100, width=32), min_size=1, max_size=100),
    st.sampled_from(["momentum", "variance"]),
    st.sampled_from(["companded", "linear"]),
)
def test_decoded_states_are_near_and_keep_their_sign(numbers, state, storage):
    values = torch.tensor(numbers).abs() if state == "variance" else torch.tensor(numbers)
    codec = Codec(state, storage, "fp32")
    decoded = codec.decode(*codec.encode(values))
    assert (decoded - values).abs().max() <= values.abs().max() / 127 + 1e-12
    assert (decoded * values >= 0).all()


@pytest.mark.parametrize("algorithm", ["adamw", "sgd"])
def test_with_every_switch_off_it_is_torchs_optimizer(algorithm):
    torch.manual_seed(0)
    ours, optimizer = portable(OptimizerSpec(algorithm=algorithm), torch.randn(5, 7))
    theirs = nn.Parameter(ours.detach().clone())
    options = {"betas": (0.9, 0.95)} if algorithm == "adamw" else {"momentum": 0.9}
    shape = torch.optim.AdamW if algorithm == "adamw" else torch.optim.SGD
    reference = shape([theirs], lr=1e-2, weight_decay=0.1, **options)
    for _ in range(20):
        ours.grad = theirs.grad = torch.randn(5, 7)
        optimizer.step()
        reference.step()
    torch.testing.assert_close(ours, theirs)


def test_stepping_in_pieces_changes_nothing(monkeypatch):
    results = []
    for piece in (64, 1 << 16):
        monkeypatch.setattr("yardstick.flashoptim.portable.PIECE", piece)
        torch.manual_seed(0)
        parameter, optimizer = portable(FLASH, torch.randn(7, 33).bfloat16())
        for _ in range(3):
            parameter.grad = torch.randn_like(parameter)
            optimizer.step()
        results.append([parameter, optimizer.state[parameter]])
    torch.testing.assert_close(*results, rtol=0, atol=0)


def test_lion_by_hand():
    weights, optimizer = portable(OptimizerSpec(algorithm="lion"), torch.tensor([1.0, 1.0]), decay=1, lr=0.1)
    for gradient in ([1.0, -1.0], [-0.4, 0.5]):  # then blends of 0.045 - 0.04 and -0.045 + 0.05
        weights.grad = torch.tensor(gradient)
        optimizer.step()
    assert weights.tolist() == pytest.approx([0.8 * 0.9 - 0.1, 1.0 * 0.9 - 0.1])


@pytest.mark.parametrize(("weights", "moved"), [("bf16", 0), ("split24", 0.01), ("split32", 0.01)])
def test_corrections_keep_updates_too_small_for_bf16(weights, moved):
    parameter, optimizer = portable(
        replace(FLASH, weights=weights), torch.ones(32).bfloat16(), decay=0, lr=2e-4
    )
    for _ in range(50):
        parameter.grad = torch.ones(32).bfloat16()
        optimizer.step()
    assert float(1 - optimizer.master_weights(parameter)[0]) == pytest.approx(moved, rel=0.05)


def test_trace_counts_what_linear_states_lose():
    gradient = torch.cat([torch.tensor([1.0]), torch.full((31,), 2.0**-7), torch.full((32,), 2.0**-13)])
    traces = {}
    for arm in ("flash", "linear"):
        parameter, optimizer = portable(ARMS[arm], torch.zeros(64).bfloat16())
        parameter.grad = gradient.bfloat16()
        traces[arm] = trace_next_step(optimizer)
    assert traces["flash"] == pytest.approx(
        {"zero_variance": 0, "zero_scales": 0, "update_norm": 0.08}, rel=1e-3
    )
    assert (traces["linear"]["zero_variance"], traces["linear"]["zero_scales"]) == (63 / 64, 1 / 2)


def test_state_error_is_the_normalised_squared_error():
    parameter, optimizer = portable(OptimizerSpec(algorithm="sgd"), torch.zeros(32), decay=0)
    parameter.grad = torch.tensor([1.0] + [0.001] * 31)  # linear codes round the small ones to zero
    optimizer.step()
    (row,) = measure_state_error(optimizer, "sgd")
    assert row["linear"] == pytest.approx(31e-6 / (1 + 31e-6), rel=1e-4)


def test_storage_is_identified_from_the_codes_alone():
    values = torch.from_numpy(np.random.RandomState(0).rand(256)).float()
    for name in ("momentum", "variance"):
        for storage in ("companded", "linear", "bf16", "fp32"):
            assert identify_storage(name, Codec(name, storage).encode(values)[0], values) == storage
        assert identify_storage(name, torch.zeros(256, dtype=torch.int8), values) == "unknown"


class Packed(torch.Tensor):
    """Claims to be fp32, as torchao's states do."""

    def __new__(cls, size):
        return torch.Tensor._make_wrapper_subclass(cls, (size,), dtype=torch.float32)

    def __init__(self, size):
        self.codes, self.scale = torch.zeros(size, dtype=torch.uint8), torch.zeros(size // 256)

    @classmethod
    def __torch_dispatch__(cls, *_):
        raise NotImplementedError


def test_bytes_are_those_of_real_storage_counted_once():
    shared = torch.zeros(10, dtype=torch.float16)
    held = {"a": Packed(1024), "b": [Packed(1024), shared, shared[:5]], "step": torch.tensor(3)}
    assert bytes_by_dtype(held, set()) == {"uint8": 2048, "float32": 32, "float16": 20}


def test_an_imported_optimizer_gets_what_it_accepts_and_its_own_arguments():
    spec = OptimizerSpec("import", path="torch.optim.RMSprop", args={"alpha": 0.5, "weight_decay": 0.3})
    groups = build_optimizer(nn.Linear(2, 2), spec, RECIPE).optimizer.param_groups
    assert [(g["lr"], g["alpha"], g["weight_decay"]) for g in groups] == [(1e-2, 0.5, 0.3), (1e-2, 0.5, 0)]
    with pytest.raises(InputError, match=r"nowhere\.Adam cannot be imported"):
        build_optimizer(nn.Linear(2, 2), replace(spec, path="nowhere.Adam"), RECIPE)


@pytest.mark.parametrize(
    ("path", "args", "decay", "betas"),
    [
        ("torch.optim.AdamW", {}, 0.1, RECIPE.betas),
        ("torch.optim.Adamax", {}, 0, RECIPE.betas),
        ("torch.optim.RAdam", {}, 0, RECIPE.betas),
        ("torch.optim.RAdam", {"decoupled_weight_decay": True}, 0.1, RECIPE.betas),
        ("torch.optim.SGD", {"momentum": 0.9}, 0, None),
        ("torch.optim.Adagrad", {}, 0, None),
        ("schedulefree.AdamWScheduleFree", {}, 0.1, RECIPE.betas),
        ("pytorch_optimizer.Lion", {}, 0.1, RECIPE.betas),
        ("pytorch_optimizer.SOAP", {}, 0.1, RECIPE.betas),
        ("pytorch_optimizer.CAME", {}, 0.1, (0.9, 0.999, 0.9999)),
        ("pytorch_optimizer.AdEMAMix", {}, 0, (0.9, 0.999, 0.9999)),
        ("pytorch_optimizer.AdEMAMix", {"weight_decouple": True}, 0.1, (0.9, 0.999, 0.9999)),
        ("pytorch_optimizer.Adan", {"weight_decouple": True}, 0.1, (0.98, 0.92, 0.99)),
    ],
)
def test_an_imported_optimizer_gets_the_recipe_only_where_it_means_the_same(path, args, decay, betas):
    model = nn.Linear(4, 4)
    built = build_optimizer(model, OptimizerSpec("import", path=path, args=args), RECIPE)
    group, before = built.optimizer.param_groups[0], model.weight.clone()
    assert (group["weight_decay"], group.get("betas")) == (decay, betas)
    assert ("a weight decay of 0.1" if decay else "no weight decay") in built.notes[0]
    switch_mode(built.optimizer, "train")
    for _ in range(2):
        model(torch.ones(4)).sum().backward()
        built.optimizer.step()
    assert not torch.equal(model.weight, before)
