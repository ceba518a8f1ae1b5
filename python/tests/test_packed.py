"""Fine-tuning's packed engine, held to the eager one."""

import copy
import random

import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st
from plans import FLASH, REF, user_source
from test_finetuning import LORA, MODEL, open_run, plan_of, task_of
from tiny_model import save_model

from yardstick.plan import Lora, OptimizerSpec, Recipe, Run
from yardstick.train.loop import Controls, train
from yardstick.train.trainer import Trainer, release_gpu, set_determinism
from yardstick.transforms.checkpointing import recompute_blocks
from yardstick.transforms.lora import add_lora
from yardstick.workloads.finetuning.engine import AnswerEngine
from yardstick.workloads.finetuning.examples import IGNORED
from yardstick.workloads.finetuning.packed import PackedEngine, choose_engine
from yardstick.workloads.finetuning.packing import Unsuited, check_packing, choose_shapes, size_of

RECIPE = Recipe(steps=1, batch=4, context=100, lr=0, warmup=0, accumulate=2)
RUN = Run("", "", OptimizerSpec(), RECIPE, 0, 0)
SIZES = {"hidden_size": 64, "intermediate_size": 96, "num_attention_heads": 4, "num_key_value_heads": 2}
WINDOWS = {"sliding_window": 9, "layer_types": ["sliding_attention", "full_attention"]}
FAMILIES = {
    "llama": {},
    "gpt2": {"attn_pdrop": 0, "embd_pdrop": 0, "resid_pdrop": 0},
    "gpt_neox": {},
    "mistral": {"sliding_window": 9},
    "gemma2": {"head_dim": 16, "final_logit_softcapping": 1.0, **WINDOWS},
    "qwen3_moe": {"num_experts": 4, "num_experts_per_tok": 4, "moe_intermediate_size": 32},
}


def model_of(family, **config):
    config = {"vocab_size": 256, "num_hidden_layers": 2, "initializer_range": 0.1} | SIZES | config
    torch.manual_seed(0)
    return transformers.AutoModelForCausalLM.from_config(transformers.AutoConfig.for_model(family, **config))


def batch_of(lengths, seed=0):
    """Prompts of any length, and a gap between two answers."""
    draw = random.Random(seed)
    batch = torch.randint(256, (len(lengths), 1, 100), generator=torch.Generator().manual_seed(seed))
    batch = batch.repeat(1, 2, 1)
    for labels, length in zip(batch[:, 1], lengths, strict=True):
        labels[: draw.randint(1, length - 1)] = labels[length:] = labels[length // 2 : length * 2 // 3] = (
            IGNORED
        )
        labels[length - 1] = 7
    return batch


SAMPLE = [batch_of([random.Random(4 * n + row).randint(2, 70) for row in range(4)], n) for n in range(20)]
LONGEST = batch_of([100])
STEP = torch.stack([batch_of([2, 60, 31, 17]), batch_of([100, 99, 98, 90], 1)])  # too large for any shape


def gradients_of(engine):
    loss = float(engine.gradients(STEP))
    return loss, {name: p.grad.double() for name, p in engine.model.named_parameters() if p.grad is not None}


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.integers(2, 100), min_size=1, max_size=4), st.integers(0, 99))
def test_packing_keeps_every_target_with_its_row(lengths, seed):
    batch, shapes = batch_of(lengths, seed), choose_shapes(SAMPLE, 4, 100)
    assert all(shapes[-1].holds(size_of(row[None])) for row in batch)
    expected = [
        (row[0, :place].tolist(), int(row[1, place]))
        for row in batch
        for place in (row[1] != IGNORED).nonzero()[:, 0].tolist()
    ]
    for shape in (shape for shape in shapes if shape.holds(size_of(batch))):
        tokens, positions, places, labels, starts = shape.split(shape.pack(batch))
        assert starts.unique().tolist() == [*(positions == 0).nonzero()[:, 0].tolist(), shape.tokens]
        assert starts.diff().max() <= shape.longest
        found = [
            (tokens[at - positions[at] : at + 1].tolist(), int(labels[n])) for n, at in enumerate(places)
        ]
        assert [each for each in found if each[1] != IGNORED] == expected


@pytest.mark.parametrize("family", FAMILIES)
def test_packed_gradients_are_the_eager_ones(family):
    model = model_of(family, **FAMILIES[family])
    check_packing(model, LONGEST)
    loss, expected = gradients_of(AnswerEngine(model, RECIPE))
    packed = PackedEngine(model, RECIPE, choose_shapes(SAMPLE, 4, 100), batch_of([2]))
    ours, found = gradients_of(packed)
    assert ours == pytest.approx(loss, rel=1e-6)
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-6)
    assert model.config._attn_implementation == "sdpa"


def test_the_pass_that_graphs_are_held_to_takes_one_row_and_agrees_with_a_filled_shape():
    model, shapes, seen = model_of("llama"), choose_shapes(SAMPLE, 4, 100), []
    engine = PackedEngine(model, RECIPE, shapes, batch_of([20]))
    with model.lm_head.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].shape[1])):
        expected, _ = engine._eager_gradients()
    assert max(seen) < 20 < shapes[-1].targets
    torch.testing.assert_close(engine._sample_gradients(lambda: engine._pass(shapes[-1])), expected)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_an_evaluation_in_pieces_gives_the_eager_engines_bits(device, monkeypatch):
    monkeypatch.setattr("yardstick.workloads.finetuning.packed.PIECE", 16)
    model, rows = model_of("llama").to(device), torch.cat([*STEP, *SAMPLE])
    packed = PackedEngine(model, RECIPE, choose_shapes(SAMPLE, 4, 100), batch_of([2]))
    assert packed.evaluate(rows) == AnswerEngine(model, RECIPE).evaluate(rows)


@pytest.mark.parametrize(
    ("family", "config", "reason"),
    [
        ("mamba", {}, "would mix packed rows"),
        ("lfm2", {"layer_types": ["conv", "full_attention"]}, "conv layers would mix"),
        ("bloom", {}, "only sdpa"),
    ],
)
def test_a_model_that_cannot_be_packed_is_found(family, config, reason):
    with pytest.raises(Unsuited, match=reason):
        check_packing(model_of(family, **config), LONGEST)


def test_an_undeclared_leak_between_rows_is_found():
    model = model_of("llama")
    model.model.layers[1].mlp.register_forward_hook(lambda _, __, out: out + 0.1 * out.cumsum(1).tanh())
    with pytest.raises(Unsuited, match="does not give the logits"):
        check_packing(model, LONGEST)


@pytest.fixture
def gpu():
    set_determinism(True)
    yield torch.device("cuda")
    release_gpu()


@pytest.mark.gpu
@pytest.mark.parametrize("family", [*FAMILIES, "llama with LoRA", "qwen3_moe with LoRA"])
def test_cuda_packed_engine_is_as_close_to_fp32_as_the_eager_one(family, gpu):
    family, _, lora = family.partition(" with ")
    model = model_of(family, **FAMILIES[family])
    if lora:
        model = add_lora(model, Lora(8, 16, 0), family)
        for name, p in model.named_parameters():
            p.data += 0.02 * torch.randn_like(p) * ("lora_B" in name)
    loss, exact = gradients_of(AnswerEngine(copy.deepcopy(model), RECIPE))
    _, eager = gradients_of(AnswerEngine(copy.deepcopy(model).to(gpu), RECIPE))
    engine, notes = choose_engine(model.to(gpu), RUN, None, SAMPLE, LONGEST)
    assert engine.name == ("captured" if lora and "moe" in family else "packed"), notes
    ours, found = gradients_of(engine)
    assert ours == pytest.approx(loss, abs=5e-3)
    for name, wanted in exact.items():
        error, theirs = ((each[name].cpu() - wanted).norm() for each in (found, eager))
        assert error < 2 * theirs + 1e-2 * wanted.norm(), name
    assert gradients_of(engine)[0] == ours


@pytest.mark.gpu
def test_cuda_recomputed_blocks_draw_the_same_dropout(gpu):
    found = []
    for recomputes in (False, True):
        model = model_of("llama", attention_dropout=0.3).to(gpu)
        if recomputes:
            recompute_blocks(model)
        engine, notes = choose_engine(model, RUN, None, SAMPLE, LONGEST)
        assert (engine.name, notes) == ("packed", [])
        torch.manual_seed(0)
        found.append(gradients_of(engine))
    torch.testing.assert_close(*found, rtol=0, atol=0)
    assert gradients_of(engine)[0] != found[1][0]


@pytest.mark.gpu
def test_cuda_a_compiler_that_changes_the_gradients_is_found(gpu, monkeypatch):
    def wrong(function, axis, _):
        return (
            (lambda hidden, **rest: function(1.1 * hidden - 0.1 * hidden.detach(), **rest))
            if axis
            else function
        )

    monkeypatch.setattr("yardstick.workloads.finetuning.packed.compile_for_any_length", wrong)
    engine, notes = choose_engine(model_of("llama").to(gpu), RUN, None, SAMPLE, LONGEST)
    assert engine.name == "captured" and "more than rounding" in notes[0]


def finish_on(device, plan, **controls):
    csv = plan.folder / "run.csv"
    record = train(Trainer(device), *open_run(plan), Controls(csv, **controls))
    return record, [float(line.split(",")[2]) for line in csv.read_text().splitlines()[1:]]


ARMS = {
    "ref with dropout": (REF, MODEL, {}),
    "flash": (FLASH, MODEL, {"accumulate": 2}),
    "recomputed LoRA": (REF, LORA, {"activationCheckpointing": True}),
    "QLoRA": (REF, LORA | {"lora": LORA["lora"] | {"bits": 4}}, {}),
    "fp8": (REF, MODEL, {"precision": "fp8"}),
}


@pytest.mark.gpu
@pytest.mark.parametrize("arm", ARMS)
def test_cuda_packed_run_follows_the_eager_one_and_resumes_exactly(arm, tmp_path, gpu):
    optimizer, model, recipe = ARMS[arm]
    save_model(
        tmp_path / "r", attention_dropout=0.1 * ("dropout" in arm), **SIZES | {"intermediate_size": 128}
    )
    recipe = {"steps": 30, "batch": 8, "evalEvery": 10, "lr": 1e-3} | recipe
    extras = {"options": {"answers": {"maxTokens": 4}}, "keepWeights": True}
    task = task_of("a", optimizer, model, compile=False, **recipe) | extras
    eager, _ = finish_on(gpu, plan_of(tmp_path, task))
    plan = plan_of(tmp_path, task_of("a", optimizer, model, **recipe) | extras)
    whole, losses = finish_on(gpu, plan)
    assert (eager["engine"], whole["engine"], whole["notes"]) == ("plain", "packed", [])
    assert (whole["evals"][0], whole["tokens"]) == (eager["evals"][0], eager["tokens"])
    assert whole["weights"] == eager["weights"] and len(whole["answers"]) == 9
    gain = eager["evals"][0]["loss"] - eager["evals"][-1]["loss"]
    assert whole["evals"][-1]["loss"] == pytest.approx(eager["evals"][-1]["loss"], abs=0.05 * gain)
    release_gpu()
    held = torch.cuda.memory_allocated()
    asked, checkpoint = iter([False, True]), tmp_path / "c.pt"
    assert finish_on(gpu, plan, checkpoint=checkpoint, should_stop=asked.__next__) == (None, losses[:10])
    release_gpu(keep_compiled=True)
    left = torch.cuda.memory_allocated() - held
    with torch.compiler.set_stance("fail_on_recompile"):  # a worker's next model needs no compilation
        resumed, again = finish_on(gpu, plan, checkpoint=checkpoint)
    assert (again, resumed["evals"], resumed["notes"]) == (losses, whole["evals"], [])
    assert left < 50_000  # a seventh of the model


COUNTING = """
import torch

class Counting(torch.nn.Module):
    calls = 0

    def forward(self, x):
        self.calls += self.training
        return x

def make(model):
    model.model.norm = torch.nn.Sequential(model.model.norm, Counting())
    return model
"""


@pytest.mark.gpu
def test_cuda_what_a_graph_cannot_hold_falls_back_with_a_note(tmp_path, gpu, monkeypatch):
    task = task_of() | {"transform": user_source(tmp_path, "own.py", COUNTING)}
    record, _ = finish_on(gpu, plan_of(tmp_path, task))
    assert record["engine"] == "plain" and "changes its state on the CPU" in record["notes"][0]

    record, _ = finish_on(gpu, plan_of(tmp_path, task_of(precision="fp32")))
    assert record["engine"] == "plain" and "needs bf16" in record["notes"][0]

    monkeypatch.setattr(PackedEngine, "_add", lambda *_: torch.empty(1 << 40, device=gpu))
    record, _ = finish_on(gpu, plan_of(tmp_path, task_of()))
    assert record["engine"] == "plain" and "memory" in record["notes"][0]
