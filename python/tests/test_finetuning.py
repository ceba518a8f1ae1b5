import hashlib
import json
import random
import sys
from dataclasses import replace

import huggingface_hub
import pytest
import torch
import transformers
from plans import FLASH, NUMERICS, REF, probe_task, run_task
from tiny_model import TEMPLATE, save_model

from yardstick.errors import InputError
from yardstick.parallel.ranks import ALONE
from yardstick.plan import FORMAT, Plan
from yardstick.probes.memory import measure_subject
from yardstick.supervise.locks import DeviceTurn
from yardstick.supervise.preflight import Checked, check_inputs
from yardstick.train.loop import Controls, train
from yardstick.train.trainer import Trainer
from yardstick.workloads.finetuning.bench import run_transformers
from yardstick.workloads.finetuning.workload import Finetuning, open_subject

CPU = torch.device("cpu")
MODEL = {"hf": "tiny", "revision": "r"}
LORA = MODEL | {"lora": {"rank": 2, "alpha": 4, "dropout": 0.1}}
BF16 = {"kind": "import", "path": "torch.optim.AdamW", "args": {"fused": True}, "weights": "bf16"}


def chat(*texts):
    return {"messages": [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)]}


def pairs(count, seed):
    """The answers' lengths differ widely, so a mean of means is far from the mean over tokens."""
    draw = random.Random(seed)
    return [(f"Say é {n} times", "é " * n + "ok") for n in (draw.randint(0, 15) for _ in range(count))]


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def listed(path):
    return {"path": str(path), "sha256": hashlib.sha256(path.read_bytes()).hexdigest(), "tokens": 0}


def task_of(name="a", optimizer=REF, model=MODEL, **recipe):
    return run_task(name, optimizer, model=model, **{"context": 128, "evalBatches": 50} | recipe)


def plan_of(folder, *tasks, models=None, **raw):
    if not models and not (folder / "r").exists():
        save_model(folder / "r")
    models = models or {f.name: {"files": list(map(listed, f.iterdir()))} for f in folder.glob("r*/")}
    train, val = (
        listed(write_rows(folder / f"{name}.jsonl", [chat(*pair) for pair in pairs(count, count)]))
        for name, count in (("train", 40), ("val", 9))
    )
    raw |= {"format": FORMAT, "numerics": NUMERICS["finetuning"], "tasks": list(tasks), "models": models}
    raw |= {"corpus": {"vocab": 0, "train": [train], "val": val}, "jobBudget": None}
    return Plan(folder / "plan.json", raw | {"checkpointEveryS": 600, "hangTimeoutS": 300})


def check_finetuning(plan, tasks):
    check_inputs(plan, tasks, Checked(plan.folder))


def open_run(plan):
    run = plan.run(plan.tasks[0])
    return run, Finetuning.open(plan, plan.tasks[0])


def finish(plan, **controls):
    csv = plan.folder / "run.csv"
    record = train(Trainer(CPU), *open_run(plan), Controls(csv, **controls))
    return record, [float(line.split(",")[2]) for line in csv.read_text().splitlines()[1:]]


def own_loss(source, model=None):
    """transformers' own, a row at a time: the prompt, a newline, the answer and the end token."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    model = model or transformers.AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)
    total = count = 0
    for prompt, answer in pairs(9, 9):
        asked = tokenizer.encode(prompt + "\n")
        answered = [*tokenizer.encode(answer, add_special_tokens=False), tokenizer.eos_token_id]
        labels = torch.tensor([[-100] * len(asked) + answered])
        total += model(torch.tensor([asked + answered]), labels=labels).loss.item() * len(answered)
        count += len(answered)
    return pytest.approx(total / count, rel=1e-5), count


@pytest.mark.parametrize(
    "config",
    [
        {"unused": 66_000},
        {"family": "gpt2"},
        {"family": "gemma2", "head_dim": 16, "final_logit_softcapping": 1.0},
    ],
    ids=["large vocabulary", "tied head and dropout", "capped logits"],
)
def test_the_loss_before_training_is_transformers_own(tmp_path, config):
    save_model(tmp_path / "r", **config)
    record, _ = finish(plan_of(tmp_path, task_of(steps=1)))
    assert [each["step"] for each in record["evals"]] == [0, 1]
    assert (record["evals"][0]["loss"], record["eval_tokens"]) == own_loss(tmp_path / "r")


def test_a_model_from_the_hub(tmp_path):
    name = "EleutherAI/pythia-14m"
    try:
        commit = huggingface_hub.model_info(name, timeout=20).sha
    except Exception as error:
        pytest.skip(f"needs the model hub ({type(error).__name__})")
    names = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]
    task = task_of(model={"hf": name, "revision": commit}, steps=4, lr=1e-4)
    plan = plan_of(tmp_path, task, models={commit: {"names": names}})
    check_finetuning(plan, plan.tasks)
    record, _ = finish(plan)
    assert (record["evals"][0]["loss"], record["eval_tokens"]) == own_loss(name)
    assert record["evals"][-1]["loss"] < record["evals"][0]["loss"]


@pytest.mark.parametrize(
    "model", [MODEL, LORA | {"lora": LORA["lora"] | {"dropout": 0}}], ids=["full", "LoRA"]
)
def test_a_run_follows_transformers_trainer(tmp_path, monkeypatch, model):
    monkeypatch.setattr("yardstick.workloads.finetuning.bench.default_device", lambda: CPU)
    plan = plan_of(tmp_path, task_of(model=model, steps=8, accumulate=2, schedule="linear", decayShare=1))
    record, losses = finish(plan)
    theirs = run_transformers(*open_run(plan), tmp_path, log_every=1)
    assert losses == pytest.approx(theirs["losses"], abs=1e-4)
    assert record["evals"][-1]["loss"] == pytest.approx(theirs["val_loss"], abs=1e-4)
    assert record["evals"][-1]["loss"] < record["evals"][0]["loss"] - 0.1


def test_accumulation_changes_nothing(tmp_path):
    (whole, losses), (pieces, again) = (
        finish(plan_of(tmp_path, task_of(batch=batch, accumulate=4 // batch))) for batch in (4, 1)
    )
    assert again == pytest.approx(losses, abs=1e-5)
    assert (pieces["evals"][-1]["loss"], pieces["tokens"]) == (
        pytest.approx(whole["evals"][-1]["loss"]),
        whole["tokens"],
    )


def test_cudnns_attention_is_off_in_every_pass(tmp_path, monkeypatch):
    seen, attend = [], torch.nn.functional.scaled_dot_product_attention

    def spy(*args, **kwargs):
        seen.append(torch.backends.cuda.cudnn_sdp_enabled())
        return attend(*args, **kwargs)

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", spy)
    finish(plan_of(tmp_path, task_of(activationCheckpointing=True)))
    assert set(seen) == {False}
    assert torch.backends.cuda.cudnn_sdp_enabled()


def test_tokens_are_counted_without_padding(tmp_path):
    record, _ = finish(plan_of(tmp_path, task_of(batch=8, steps=5)))
    assert record["tokens"] == sum(len(f"{p}\n{a}".encode()) + 2 for p, a in pairs(40, 40))


@pytest.mark.parametrize(("optimizer", "model"), [(REF, MODEL), (BF16, MODEL), (FLASH, LORA), (REF, LORA)])
def test_checkpoints_and_recomputed_activations_change_nothing(tmp_path, optimizer, model):
    save_model(tmp_path / "r", dtype=torch.bfloat16)
    whole, losses = finish(plan_of(tmp_path, task_of("a", optimizer, model)))
    plan = plan_of(tmp_path, task_of("a", optimizer, model, activationCheckpointing=True))
    asked = iter([False, False, True])
    assert finish(plan, checkpoint=tmp_path / "c.pt", should_stop=asked.__next__) == (None, losses[:3])
    resumed, again = finish(plan, checkpoint=tmp_path / "c.pt")
    assert (again, resumed["evals"], resumed["tokens"]) == (losses, whole["evals"], whole["tokens"])
    assert not any("Started again" in note for note in resumed["notes"])


def test_probes_see_what_each_way_saves(tmp_path):
    def probe(optimizer=REF, **changes):
        plan = plan_of(tmp_path, probe_task("p", optimizer) | {"model": MODEL, "context": 128} | changes)
        turn = DeviceTurn(tmp_path / f"{random.random()}.lock", lambda _: None)
        return measure_subject(open_subject(plan, plan.tasks[0], CPU), turn, ALONE)

    full, narrow, lora = probe(), probe(BF16), probe(model=LORA)
    size, adapters = full["n_params"], lora["n_params"] - full["n_params"]
    assert [full["storage"]["optimizer"], lora["storage"]["optimizer"]] == [
        {"float32": 8 * size},
        {"float32": 8 * adapters},
    ]
    assert sum(part["bfloat16"] for part in narrow["storage"].values()) == 8 * size
    assert probe(activationCheckpointing=True)["peak_bytes"] < full["peak_bytes"]


def test_cut_rows_are_counted(tmp_path, capfd):
    plan = plan_of(tmp_path, task_of(context=17))
    prompts, rows = zip(
        *((len(p.encode()) + 2, len((p + a).encode()) + 3) for p, a in pairs(40, 40)), strict=True
    )
    dropped = sum(length >= 17 for length in prompts)
    assert 0 < dropped < 40 and min(rows) > 17
    check_finetuning(plan, plan.tasks)
    assert f"{40 - dropped} of 40 training rows are cut" in capfd.readouterr().out
    assert finish(plan)[0]["examples"]["train"] == {"rows": 40, "cut": 40 - dropped, "dropped": dropped}


def test_tuning_takes_other_validation_rows(tmp_path):
    task = task_of() | {"validation": {"rows": 5, "context": 128, "sampling": "shuffle"}}
    run, workload = open_run(plan_of(tmp_path, task))
    verdict, tuning = (
        workload._sample(replace(run, validation=replace(run.validation, skip=n)))[0] for n in (0, 5)
    )
    assert (len(verdict), sorted([*verdict, *tuning])) == (5, list(range(9)))


@pytest.mark.parametrize(
    ("saved", "task", "message"),
    [
        ({}, task_of(context=8), "No training row has an answer"),
        ({"max_position_embeddings": 32}, task_of(), 'Set "context": 32'),
        ({"vocab_size": 100}, task_of(), "has 100 embeddings"),
        ({"family": "bert"}, task_of(), "Choose a causal language model"),
        (
            {"template": "{{ raise_exception('no') }}"},
            task_of(),
            r'Row 1 of the training data, which starts "Say',
        ),
        ({}, task_of(model=MODEL | {"lora": LORA["lora"] | {"targets": ["q_proj", "v"]}}), 'no layer "v"'),
        (
            {},
            task_of(model=MODEL | {"lora": LORA["lora"] | {"bits": 4}}) | {"gpus": 2, "parallel": "fsdp2"},
            "neither FSDP2 nor fp8",
        ),
    ],
)
def test_refusals_come_before_training(tmp_path, saved, task, message):
    save_model(tmp_path / "r", **saved)
    with pytest.raises(InputError, match=message):
        check_finetuning(plan_of(tmp_path, task), [task])


def test_arms_with_other_templates_are_refused(tmp_path):
    save_model(tmp_path / "r2", template=TEMPLATE)
    tasks = [task_of("a"), task_of("b", model=MODEL | {"revision": "r2"})]
    with pytest.raises(InputError, match="different tokenizers"):
        check_finetuning(plan_of(tmp_path, *tasks, arms=[{"name": "b", "reference": "a"}]), tasks)


def test_a_models_own_code_runs_only_if_trusted(tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    monkeypatch.setattr("sys.path", [*sys.path])
    save_model(tmp_path / "r")
    (tmp_path / "r" / "own.py").write_text(
        f"import transformers\nopen({str(tmp_path / 'ran')!r}, 'w').close()\n"
        "class Config(transformers.LlamaConfig): model_type = 'own'\n"
        "class Model(transformers.LlamaForCausalLM): config_class = Config\n"
    )
    config = tmp_path / "r" / "config.json"
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}}
    config.write_text(json.dumps(json.loads(config.read_text()) | own))
    with pytest.raises(InputError, match="trustRemoteCode"):
        check_finetuning(plan_of(tmp_path, task_of()), [task_of()])
    assert not (tmp_path / "ran").exists()
    record, _ = finish(plan_of(tmp_path, task_of(model=MODEL | {"trustRemoteCode": True})))
    assert record["steps"] == 6 and (tmp_path / "ran").exists()
