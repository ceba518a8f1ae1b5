"""Generated answers and kept weights, against what transformers and peft make of the saved folder."""

from types import SimpleNamespace

import peft
import pytest
import torch
import transformers
from plans import FLASH, REF, user_source
from test_finetuning import LORA, MODEL, check_finetuning, finish, own_loss, pairs, plan_of, task_of
from tiny_model import save_model

from yardstick.errors import InputError

SCHEDULE_FREE = {"kind": "named", "name": "schedule_free", "args": {}, "weights": "fp32"}
KEPT = {"keepWeights": True}
SCORER = "def overlap(prompt, output, expected):\n    return len(set(output) & set(expected)) + len(prompt)\n"


def answering(task, **answers):
    return task | {"options": {"answers": answers}}


@pytest.mark.parametrize(
    ("optimizer", "model", "family"),
    [(REF, MODEL, "gpt2"), (FLASH, MODEL, "llama"), (SCHEDULE_FREE, MODEL, "llama"), (REF, LORA, "llama")],
)
def test_the_kept_weights_give_the_recorded_loss_and_answers(tmp_path, optimizer, model, family):
    save_model(tmp_path / "r", family)
    scorer = user_source(tmp_path, "score.py", SCORER, "overlap")
    task = task_of("a", optimizer, model, steps=16, lr=2e-2)
    plan = plan_of(tmp_path, answering(task, pattern="^(é)?", maxTokens=12, scorer=scorer) | KEPT)
    check_finetuning(plan, plan.tasks)
    record, _ = finish(plan)
    folder = tmp_path / "weights" / "a"
    assert sorted(path.name for path in folder.parent.iterdir()) == [".gitignore", "a"]
    assert record["weights"] == {path.name: path.stat().st_size for path in folder.iterdir()}
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    load = transformers.AutoModelForCausalLM.from_pretrained
    loaded = load(folder if model is MODEL else tmp_path / "r", dtype=torch.float32)
    if model is LORA:
        loaded = peft.PeftModel.from_pretrained(loaded, folder)
    first, last = record["evals"]
    assert (last["loss"], record["eval_tokens"]) == own_loss(folder, loaded)

    matches, overlaps = [], []
    for (prompt, expected), kept in zip(pairs(9, 9), record["answers"], strict=True):
        asked = tokenizer(prompt + "\n", return_tensors="pt")["input_ids"]
        said = loaded.generate(input_ids=asked, max_new_tokens=12, do_sample=False, eos_token_id=1)
        output = tokenizer.decode(said[0, asked.shape[1] :], skip_special_tokens=True).strip()
        assert (kept["prompt"], kept["expected"], kept["output"]) == (prompt, expected, output)
        matches.append(output.startswith("é") == expected.startswith("é"))
        overlaps.append(len(set(output) & set(expected)) + len(prompt))
    assert (last["exact_match"], last["overlap"]) == pytest.approx((sum(matches) / 9, sum(overlaps) / 9))
    assert first["step"] == 0 and first["overlap"] < last["overlap"]


def test_generating_changes_no_step(tmp_path):
    task = task_of(model=LORA, evalEvery=2)
    (plain, losses), (record, again) = (finish(plan_of(tmp_path, t)) for t in (task, answering(task)))
    assert again == losses and "answers" not in plain and not (tmp_path / "weights").exists()
    assert [each.get("exact_match") for each in record["evals"]] == [0, None, None, 0]


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("(", "no regular expression"), ("#### (.*)", "nothing in the answer of .* row 1")],
)
def test_a_bad_pattern_is_refused_before_training(tmp_path, pattern, message):
    plan = plan_of(tmp_path, answering(task_of(), pattern=pattern))
    with pytest.raises(InputError, match=message):
        check_finetuning(plan, plan.tasks)


def test_a_scorer_that_gives_no_number_is_named(tmp_path):
    scorer = user_source(tmp_path, "score.py", "def make(*texts): pass")
    with pytest.raises(InputError, match=r"score\.py:make failed on validation row 1"):
        finish(plan_of(tmp_path, answering(task_of(), scorer=scorer)))


def test_the_disk_is_checked_before_training(tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=200_000))
    tasks = [task_of("a") | KEPT, task_of("b"), task_of("c", model=LORA) | KEPT]
    check_finetuning(plan_of(tmp_path, *tasks), tasks)
    tasks[1] |= KEPT
    with pytest.raises(InputError, match="keepWeights"):
        check_finetuning(plan_of(tmp_path, *tasks), tasks)


def test_a_failed_save_leaves_no_folder(tmp_path, monkeypatch):
    plan = plan_of(tmp_path, task_of(steps=1) | KEPT)

    def fail(*_, **__):
        raise RuntimeError(said)

    monkeypatch.setattr(transformers.PreTrainedModel, "save_pretrained", fail)
    said = "an odd layer"
    assert "could not be kept (RuntimeError: an odd layer)" in finish(plan)[0]["notes"][-1]
    said = "No space left on device (os error 28)"
    with pytest.raises(RuntimeError):
        finish(plan)
    assert [path.name for path in (tmp_path / "weights").iterdir()] == [".gitignore"]
