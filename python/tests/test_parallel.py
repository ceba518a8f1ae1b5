"""Runs under DDP and FSDP2 against plain ones: two processes on a CPU, or one rank over NCCL on a GPU."""

import json
import os
import re
import signal
import subprocess

import peft
import pytest
import torch
import transformers
from plans import (
    FLASH,
    REF,
    ROOT,
    all_end,
    endings,
    finish,
    probe_task,
    record,
    run_task,
    start,
    user_optimizer,
    user_source,
    write_plan,
)
from ranks import train_task
from test_finetuning import BF16, LORA, MODEL, own_loss, plan_of, task_of
from tiny_model import save_model

from yardstick.errors import InputError
from yardstick.plan import Plan
from yardstick.supervise.child import child_environment
from yardstick.supervise.preflight import Device
from yardstick.supervise.torchrun import torchrun_command
from yardstick.supervise.training import group_devices
from yardstick.workloads.finetuning.workload import Finetuning

ON_GPU = torch.cuda.is_available()
RANKS = 1 if ON_GPU else 2
two_processes = pytest.mark.skipif(ON_GPU, reason="needs a machine without a GPU")

RECIPE = {"batch": 4, "accumulate": 2, "clip": 0.1, "steps": 5, "evalEvery": 3, "compile": False}
RELEASE = (FLASH | {"gradientRelease": True}, {"accumulate": 1, "clip": 0})
STEADY_LORA = LORA | {"lora": {"rank": 1, "alpha": 2, "dropout": 0}}  # one rank's shard is empty
# By name: how it is parallel, its optimizer, changes to its recipe, and its model if it is fine-tuned.
CASES = {
    "ddp": ("ddp", REF, {}),
    "fsdp2": ("fsdp2", REF, {}),
    "fsdp2_sgd": ("fsdp2", REF | {"algorithm": "sgd"}, {}),
    "ddp_flash": ("ddp", FLASH, {}),
    "fsdp2_flash": ("fsdp2", FLASH, {}),
    "fsdp2_release": ("fsdp2", *RELEASE),
    "tune_ddp": ("ddp", REF, {"activationCheckpointing": True}, MODEL),
    "tune_fsdp2_flash": ("fsdp2", FLASH, {"activationCheckpointing": True}, MODEL),
    "tune_fsdp2_lora": ("fsdp2", REF, {"activationCheckpointing": True}, STEADY_LORA),
    "tune_ddp_dropout": ("ddp", BF16, {}, LORA),
}

PEEKING = """import torch
def make(model, lr):
    optimizer, seen = torch.optim.SGD(model.parameters(), lr=lr), []
    model.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].float().mean()))
    optimizer.register_step_post_hook(lambda *_: model.tokens.data.add_(seen[-1] * 1e-5))
    return optimizer
"""


def spread(task, parallel, gpus=RANKS):
    return task | {"parallel": parallel, "gpus": gpus}


def case_task(name, parallel, optimizer, recipe, model=None):
    task = task_of(name, optimizer, model) if model else run_task(name, optimizer)
    return spread(task | {"recipe": task["recipe"] | RECIPE | recipe}, parallel)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Each case's plan, task and what each rank found."""
    pretraining, finetuning = (tmp_path_factory.mktemp(name) for name in ("pretraining", "finetuning"))
    tasks = [case_task(name, *case) for name, case in CASES.items()]
    peeking = spread(run_task("peeking", user_optimizer(pretraining, "peeking.py", PEEKING)), "ddp")
    probe = spread(probe_task("probe", FLASH), "fsdp2")
    write_plan(pretraining, [*(task for task in tasks if task["model"] == "gpt-tiny"), peeking, probe])
    # An odd vocabulary is sharded unevenly, and under LoRA bf16 weights lie beside fp32 adapters.
    save_model(finetuning / "r", unused=1, dtype=torch.bfloat16, tie_word_embeddings=True)
    answers = {"options": {"answers": {"maxTokens": 2}}, "keepWeights": True}
    tuned = [task | answers for task in tasks if task["model"] != "gpt-tiny"]
    tuning = plan_of(finetuning, *tuned)
    tuning.path.write_text(json.dumps(tuning.raw))
    for task in tuning.tasks[:1]:
        Finetuning.open(tuning, task)  # tokenises, as a supervisor would
    plans = [Plan(pretraining / "plan.json"), tuning]
    command = [*torchrun_command(RANKS, 1), str(ROOT / "tests" / "ranks.py"), *(plan.path for plan in plans)]
    env = child_environment()
    env["PYTHONPATH"] += os.pathsep + str(ROOT / "tests")
    subprocess.run(command, env=env, check=True, timeout=600)

    def found(plan, task):
        return [json.loads((plan.folder / f"{task['name']}.{n}.json").read_text()) for n in range(RANKS)]

    return {task["name"]: (plan, task, found(plan, task)) for plan in plans for task in plan.tasks}


@pytest.mark.parametrize("name", [name for name in CASES if "dropout" not in name])
def test_the_losses_are_those_of_one_process(trained, name):
    plan, task, (ours, *others) = trained[name]
    plain = {key: task[key] for key in task if key not in ("gpus", "parallel")}
    alone = train_task(plan, plain | {"keepWeights": False})
    # Gradients of bf16 weights are rounded on each rank, and again when they are summed.
    close = {"abs": 2e-5 if task["optimizer"] == REF and not ON_GPU else 3e-3}
    assert ours["losses"] == pytest.approx(alone["losses"], **close)
    assert ours["losses"][0] == pytest.approx(alone["losses"][0], abs=1e-5)
    assert [e["loss"] for e in ours["evals"]] == pytest.approx([e["loss"] for e in alone["evals"]], **close)
    for key in ("tokens", "eval_tokens", "n_params", "n_trained", "init_digest", "implementation"):
        assert ours[key] == alone[key]
    for key, field in (("state_trace", "update_norm"), ("state_error", "linear")):
        got, wanted = ([each[field] for each in side.get(key, [])] for side in (ours, alone))
        assert got == pytest.approx(wanted, rel=0.02)
    if "release" not in name:
        assert ours["state_check"] == alone["state_check"]
    assert all(
        (other["final_loss"], other["evals"]) == (ours["final_loss"], ours["evals"]) for other in others
    )

    share = 1 / RANKS if task["parallel"] == "fsdp2" else 1
    for part, by_dtype in alone["storage"].items():
        slack = 0.5 if "lora" in name else 0.02  # the first rank has all of a matrix with one row
        assert sum(ours["storage"][part].values()) == pytest.approx(share * sum(by_dtype.values()), rel=slack)
    if ON_GPU:
        assert ours["peak_bytes_by_gpu"] == [ours["peak_bytes"]]
        assert (ours["implementation"] == "flashoptim") == (task["optimizer"]["kind"] == "flash")


@pytest.mark.skipif(ON_GPU, reason="compares with a CPU's arithmetic")
@pytest.mark.parametrize("name", ["tune_ddp", "tune_fsdp2_flash", "tune_fsdp2_lora"])
def test_the_ranks_answer_every_prompt_and_keep_the_whole_model(trained, name):
    plan, _, (ours, *_) = trained[name]
    assert [answer["row"] for answer in ours["answers"]] == list(range(1, 10))
    folder, load = plan.folder / "weights" / name, transformers.AutoModelForCausalLM.from_pretrained
    model = load(plan.folder / "r" if "lora" in name else folder, dtype=torch.float32)
    model = peft.PeftModel.from_pretrained(model, folder) if "lora" in name else model
    assert ours["evals"][-1]["loss"] == own_loss(folder, model)[0]


@pytest.mark.parametrize("name", CASES)
def test_a_stopped_run_resumes_to_the_same_numbers(trained, name):
    whole = trained[name][2][0]
    for key in ("losses", "evals", "notes"):
        assert whole["resumed"][key] == whole[key]


@two_processes
def test_an_optimizer_that_lets_the_replicas_drift_gives_no_result(trained):
    assert "weights have come apart" in trained["peeking"][2][0]["error"]


FAULTY_MODEL = """import os, pathlib, time, torch
class Model(torch.nn.Embedding):
    def forward(self, tokens):
        folder, rank = pathlib.Path({folder!r}), os.environ["RANK"]
        (folder / (rank + ".pid")).write_text(str(os.getpid()))
        if rank == "1":
            {fault}
        return super().forward(tokens)
def make(vocab, context):
    assert not torch._functorch.config.enable_autograd_cache
    return Model(vocab, vocab)
"""


def faulty_task(folder, fault, parallel, **recipe):
    model = user_source(folder, "model.py", FAULTY_MODEL.format(folder=str(folder), fault=fault))
    return spread(run_task("a", model=model, **recipe), parallel)


def pids(folder):
    return [int(file.read_text()) for file in folder.glob("*.pid")]


@two_processes
def test_a_dead_rank_ends_the_run_with_its_cause(tmp_path):
    task = faulty_task(tmp_path, "os.kill(os.getpid(), 9)", "ddp")
    assert finish(start(write_plan(tmp_path, [task])))[0] == 1
    found = record(tmp_path, "a")
    assert found["cause"] == "crash" and re.match("Rank 1 on .* was killed by SIGKILL", found["message"])
    assert pids(tmp_path) and all_end(pids(tmp_path))


@two_processes
def test_a_signal_leaves_one_checkpoint_and_no_process(tmp_path):
    process = start(write_plan(tmp_path, [faulty_task(tmp_path, "time.sleep(0.05)", "fsdp2", steps=10_000)]))
    next(line for line in process.stdout if '"progress"' in line)
    process.send_signal(signal.SIGTERM)
    code, events = finish(process)
    assert (code, endings(events)) == (3, {"a": "stopped"})
    assert os.listdir(tmp_path / ".work" / "checkpoints") == ["a.pt"]
    assert len(pids(tmp_path)) == 2 and all_end(pids(tmp_path))


def test_a_probe_gives_each_gpus_memory(trained):
    found = trained["probe"][2][0]
    assert (len(found["peak_bytes_by_gpu"]), max(found["peak_bytes_by_gpu"])) == (RANKS, found["peak_bytes"])
    assert found["storage"]["weights"] == {"bfloat16": 2 * found["n_params"] / RANKS}


def test_gpus_are_grouped_on_as_few_nodes_as_hold_them():
    def places(gpus, nodes=1):
        found = group_devices(
            [Device("H100", label) for label in "01234"], {"name": "a", "gpus": gpus}, nodes
        )
        return [(device.visible, device.nodes) for device in found]

    assert places(2) == places(2, nodes=3) == [("0,1", 1), ("2,3", 1)]
    assert places(8, nodes=4) == [("0,1,2,3,4", 2)]
    with pytest.raises(InputError, match="a takes 8 GPUs, and this machine shows 5"):
        places(8)
    with pytest.raises(InputError, match="2 nodes of 5 cannot share them evenly"):
        places(7, nodes=2)
