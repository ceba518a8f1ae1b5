from dataclasses import replace

import pytest
import torch
import transformers
from plans import probe_memory, run_task, run_to_end, user_source
from test_finetuning import LORA, finish, open_run, plan_of, task_of
from test_packed import FAMILIES, STEP, model_of
from tiny_model import make_tokenizer, save_model

from yardstick.errors import InputError
from yardstick.plan import Lora, OptimizerSpec, Probe, Recipe, Run, UserSource
from yardstick.supervise.locks import DeviceTurn
from yardstick.supervise.preflight import choose_devices
from yardstick.train.trainer import Trainer, release_gpu
from yardstick.transforms.effect import Products
from yardstick.transforms.lora import add_lora
from yardstick.workloads.finetuning.engine import AnswerEngine

CPU = torch.device("cpu")
RECIPE = Recipe(steps=4, batch=2, context=64, lr=3e-3, warmup=1, eval_batches=1)
RUN = Run("a", "gpt-tiny", OptimizerSpec(), RECIPE, 0, 0)
OWN = """
import torch
from torch import nn

class Halved(nn.Linear):
    def forward(self, x):
        return super().forward(x) / 2

def swap(model, name="mlp_out"):
    for block in model.blocks:
        setattr(block, name, Halved(256, 64))
    return model

def scale(model):
    model.tokens.data *= 2
    return model

def nothing(model):
    return model

def forgets(model):
    swap(model)
"""


def own(folder, factory, **args):
    return UserSource(folder / "own.py", user_source(folder, "own.py", OWN)["sha256"], factory, args)


def with_recipe(**changes):
    return replace(RUN, recipe=replace(RECIPE, **changes))


@pytest.mark.parametrize(("factory", "modules"), [("swap", 2), ("scale", 1)])
def test_a_users_transform_acts_on_the_seeds_weights(tmp_path, on_cpu, factory, modules):
    plain, losses = run_to_end(RUN, tmp_path)
    record, others = run_to_end(replace(RUN, transform=own(tmp_path, factory)), tmp_path)
    assert others[0] != losses[0] and record["init_digest"] == plain["init_digest"]
    assert f"calls {modules} of the {modules} modules" in record["transforms"][0]


@pytest.mark.parametrize(
    ("factory", "args", "message"),
    [
        ("nothing", {}, "changed no module"),
        ("forgets", {}, "gave NoneType"),
        ("swap", {"name": "mlp_uot"}, "calls 0 of the 2 modules"),
    ],
)
def test_a_transform_with_no_effect_is_refused(tmp_path, on_cpu, factory, args, message):
    with pytest.raises(InputError, match=message):
        run_to_end(replace(RUN, transform=own(tmp_path, factory, **args)), tmp_path)


@pytest.mark.parametrize("precision", ["bf16", "fp8"])
def test_a_precision_that_the_device_lacks_is_refused(tmp_path, on_cpu, precision):
    older = {"devices": [{"bf16": precision == "fp8", "fp8": False}]}
    for machine in (None, older):
        with pytest.raises(InputError, match=f"a multiplies in {precision}, which takes a GPU"):
            choose_devices(machine, [run_task("a", precision=precision)], require_gpu=False)
    if precision == "bf16":
        with pytest.raises(InputError, match="precision has not taken effect: 0 of the"):
            run_to_end(with_recipe(precision=precision), tmp_path)


def test_recomputing_saves_memory_in_pretraining_and_changes_no_loss(tmp_path, on_cpu):
    assert run_to_end(with_recipe(activation_checkpointing=True), tmp_path)[1] == run_to_end(RUN, tmp_path)[1]
    probe = Probe("p", "gpt-tiny", OptimizerSpec(), 16, 64)
    kept, recomputed = (
        probe_memory(
            replace(probe, activation_checkpointing=on), None, CPU, DeviceTurn(tmp_path / str(on), bool)
        )
        for on in (False, True)
    )
    assert recomputed["peak_bytes"] < 0.9 * kept["peak_bytes"]


def test_the_kernels_leave_a_changed_model_alone():
    captured = pytest.importorskip("yardstick.workloads.pretraining.engines.captured")
    model = captured.Gpt(pytest.importorskip("yardstick.workloads.pretraining.models.gpt").SIZES["gpt-tiny"])
    model.blocks[1].mlp_norm = torch.nn.RMSNorm(64)
    assert captured.kernel_engine(model, replace(RECIPE, context=128)) is None


@pytest.mark.parametrize("family", ["qwen2", "gpt2"])
def test_qlora_is_scored_as_transformers_loads_it_and_resumes_exactly(tmp_path, family):
    save_model(tmp_path / "r", family, hidden_size=64)
    make_tokenizer().save_pretrained(tmp_path / "r")
    plan = plan_of(tmp_path, task_of(model=LORA | {"lora": LORA["lora"] | {"bits": 4}}))
    (whole, losses), (lora, _) = finish(plan), finish(plan_of(tmp_path, task_of(model=LORA)))
    assert whole["evals"][-1]["loss"] < whole["evals"][0]["loss"] != lora["evals"][0]["loss"]
    assert whole["n_params"] == lora["n_params"]
    assert sum(whole["storage"]["weights"].values()) < 0.8 * sum(lora["storage"]["weights"].values())

    config = transformers.BitsAndBytesConfig(
        load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_use_double_quant=True
    )
    theirs = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "r", quantization_config=config)
    for layer in theirs.modules():
        layer.support_avx512bf16_for_cpu = False
    run, workload = open_run(plan)
    loss = AnswerEngine(theirs, run.recipe).evaluate(workload.validation_rows(run))
    assert whole["evals"][0]["loss"] == pytest.approx(loss, rel=1e-5)

    finish(plan, checkpoint=tmp_path / "c.pt", should_stop=iter([False, True]).__next__)
    resumed, again = finish(plan, checkpoint=tmp_path / "c.pt")
    assert (again, resumed["evals"], resumed["notes"]) == (losses, whole["evals"], whole["notes"])


@pytest.mark.parametrize(
    ("family", "config"),
    [("qwen3_moe", FAMILIES["qwen3_moe"]), ("mixtral", {}), ("gpt_oss", {"num_local_experts": 4})],
)
def test_default_lora_trains_the_routed_experts(family, config):
    model = add_lora(model_of(family, **config), Lora(2, 4, 0), family)
    AnswerEngine(model, RECIPE).gradients(STEP[:1])
    moved = [name for name, p in model.named_parameters() if p.grad is not None and p.grad.any()]
    assert [sum(part in name for name in moved) for part in (".experts.", "self_attn")] == [4, 8]


def test_a_model_that_comes_with_its_vision_tower_is_trained(tmp_path):
    text = model_of("mistral", vocab_size=258).config
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = transformers.Mistral3Config(text_config=text, vision_config=sizes | {"model_type": "pixtral"})
    transformers.AutoModelForImageTextToText.from_config(config).save_pretrained(tmp_path / "r")
    make_tokenizer().save_pretrained(tmp_path / "r")
    record, _ = finish(plan_of(tmp_path, task_of()))
    assert record["evals"][-1]["loss"] < record["evals"][0]["loss"]


@pytest.mark.gpu
def test_cuda_experts_in_fp32_are_multiplied_in_bf16():
    engine = AnswerEngine(model_of("qwen3_moe", **FAMILIES["qwen3_moe"]).cuda(), RECIPE)
    with Products() as products:
        engine.gradients(STEP[:1])
    assert products.counts["fp32"] == 1 < products.counts["bf16"]  # the angles of the positions


@pytest.mark.gpu
@pytest.mark.parametrize("arm", ["fp32", "fp8", "recomputed", "own"])
def test_cuda_transformed_pretraining_leaves_the_kernels_and_resumes_exactly(tmp_path, arm):
    changes = {"recomputed": {"activation_checkpointing": True}, "own": {}}.get(arm, {"precision": arm})
    base = with_recipe(steps=20, batch=8, context=128, eval_every=10)
    transform = own(tmp_path, "swap") if arm == "own" else None
    run = replace(base, recipe=replace(base.recipe, **changes), transform=transform)
    (ref, _), (whole, losses) = run_to_end(base, tmp_path), run_to_end(run, tmp_path)
    assert (ref["engine"], whole["engine"], whole["notes"]) == ("kernels", "compiled", [])
    assert whole["evals"][-1]["loss"] == pytest.approx(
        ref["evals"][-1]["loss"], abs=0.5 if transform else 0.05
    )
    checkpoint, trainer = tmp_path / "c.pt", Trainer(torch.device("cuda"))
    run_to_end(run, tmp_path, trainer, checkpoint=checkpoint, should_stop=iter([False, True]).__next__)
    assert run_to_end(run, tmp_path, trainer, checkpoint=checkpoint)[1] == losses
    release_gpu()
