"""Tokens and targets under each family of chat templates in TRL; with ALL_TEMPLATES=1, each revision."""

import os
import re
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from test_finetuning import chat, write_rows
from tiny_model import TEMPLATE, make_tokenizer

from yardstick.errors import InputError
from yardstick.workloads.finetuning.chat import TODAY
from yardstick.workloads.finetuning.examples import tokenise

FOLDER = Path(find_spec("trl").origin).with_name("chat_templates")
REVISIONS = sorted(path.stem for path in FOLDER.glob("*.jinja") if not path.stem.endswith("_training"))
FAMILIES = [name for name in REVISIONS if os.environ.get("ALL_TEMPLATES") or not re.search(r"_v\d+$", name)]
WANT_PARTS = ("idefics2", "idefics3", "llava_next", "smolvlm")
TAKE_NO_SYSTEM = ("gemma", "mistral_v3")

SYSTEM = {"role": "system", "content": "Be brief?"}
TRIP = chat("A city in France?", "Paris", "Rome or Milan for Italy?", "Rome")["messages"]
CALL = {
    "id": "abcdefghi",
    "type": "function",
    "function": {"name": "forecast", "arguments": '{"at": "Oslo"}'},
}
WEATHER = [
    {"role": "user", "content": "Rain?"},
    {"role": "assistant", "content": "", "tool_calls": [CALL]},
    {"role": "tool", "content": "Wet?", "name": "forecast", "tool_call_id": CALL["id"]},
    {"role": "assistant", "content": "It pours"},
]


def tokenizer_of(family):
    tokenizer = make_tokenizer((FOLDER / f"{family}.jinja").read_text())
    tokenizer.add_tokens(["<|user|>", "<|observation|>"])
    if family.startswith("llama3"):
        tokenizer.add_special_tokens({"eos_token": "<|eot_id|>"})
    return tokenizer


@pytest.fixture
def turns_of(tmp_path):
    """The text before each stretch of targets, and that stretch."""

    def find(tokenizer, messages):
        examples = tokenise(tokenizer, write_rows(tmp_path / "train.jsonl", [{"messages": messages}]))
        turns = []
        for start, end in zip(examples.starts, examples.starts[1:], strict=False):
            tokens = examples.tokens[start:end]
            edges = np.flatnonzero(np.diff(np.r_[0, examples.is_target[start:end], 0])).reshape(-1, 2)
            turns += [(tokenizer.decode(tokens[:a]), tokenizer.decode(tokens[a:b])) for a, b in edges]
        return turns

    return find


@pytest.mark.parametrize("family", FAMILIES)
def test_each_turn_follows_the_prompt_that_transformers_gives_for_it(family, turns_of):
    tokenizer = tokenizer_of(family)
    messages = TRIP if family in TAKE_NO_SYSTEM else [SYSTEM, *TRIP]
    turns = turns_of(tokenizer, messages)
    if family in WANT_PARTS:
        messages = [m | {"content": [{"type": "text", "text": m["content"]}]} for m in messages]
    for (prompt, reply), index, answer in zip(turns, (-3, -1), ("Paris", "Rome"), strict=True):
        options = {"tokenize": False, "add_generation_prompt": True, "strftime_now": TODAY.strftime}
        assert prompt == tokenizer.apply_chat_template(messages[:index], **options)
        ending = r"\s*(<\|END_RESPONSE\|>|<\|end_message\|>)?<[^<>]+>"
        assert re.fullmatch(rf"(\s|<[^<>]+>|final|to=user)*{answer}{ending}", reply)
        assert (prompt[-20:] + reply).count("<think>") <= (prompt[-20:] + reply).count("</think>")


@pytest.mark.parametrize("family", FAMILIES)
def test_reasoning_and_tool_calls_are_learned_or_refused(family, turns_of):
    tokenizer = tokenizer_of(family)
    thinking = chat("One?", "<think>\nFirst thought\n</think>\n\nParis", "Two?", "<think>Next</think>Rome")
    (_, first), (_, second) = turns_of(tokenizer, thinking["messages"])
    assert re.search(r"(?s)First thought.*Paris", first) and re.search(r"(?s)Next.*Rome", second)
    assert first.count("</think>") <= 1 and "?" not in first + second
    try:
        (_, call), (_, answer) = turns_of(tokenizer, WEATHER)
    except InputError as error:
        assert "does not fit the model's chat template" in str(error)
        assert "tool_calls" not in tokenizer.chat_template or family == "mistral_v2"
    else:
        assert "forecast" in call and "Oslo" in call and '\\"' not in call
        assert "It pours" in answer and "?" not in call + answer


@pytest.mark.parametrize("family", ["cohere", "gemma3", "llama3", "qwen2_5", "smollm2"])
def test_the_targets_are_those_of_transformers_assistant_mask(family, turns_of):
    marked = tokenizer_of(f"{family}_training")
    found = marked.apply_chat_template(TRIP, return_assistant_tokens_mask=True)
    theirs = marked.decode(np.compress(found["assistant_masks"], found["input_ids"]))
    assert "".join(reply for _, reply in turns_of(tokenizer_of(family), TRIP)) == theirs.replace(">\n", ">")


@pytest.mark.parametrize(("family", "rows"), [("smollm2", 1), ("mistral_7b_v0_3", 2), ("qwen3", 2)])
def test_a_chat_is_split_only_if_one_rendering_cannot_serve(family, rows, tmp_path):
    path = write_rows(tmp_path / "train.jsonl", [{"messages": [SYSTEM, *TRIP]}] * 2)
    assert tokenise(tokenizer_of(family), path).sources.tolist() == [0] * rows + [1] * rows


@pytest.mark.parametrize("family", ["llama3_2", "smollm3", "gptoss"])
def test_the_date_is_fixed(family, turns_of):
    assert re.search("26 July? 2024|2024-07-26", turns_of(tokenizer_of(family), TRIP)[0][0])


@pytest.mark.parametrize("template", [None, TEMPLATE])
def test_reasoning_that_has_no_place_is_refused(template, turns_of):
    with pytest.raises(InputError, match=r"Row 1 .*reasoning"):
        turns_of(make_tokenizer(template), [TRIP[0], TRIP[1] | {"reasoning_content": "Hmm"}])


def test_no_token_spans_the_prompt_and_the_answer(turns_of):
    tokenizer = make_tokenizer()
    tokenizer.add_tokens(["\n "])
    assert turns_of(tokenizer, chat("Q", " A")["messages"]) == [("<s>Q\n", " A</s>")]


@pytest.mark.parametrize(
    ("template", "row", "text", "targets"),
    [
        (None, chat("Q\n", " A"), "<s>Q\n\n A</s>", " A</s>"),
        (TEMPLATE, {"text": "Hi é"}, "<s>Hi é</s>", "Hi é</s>"),
        (
            TEMPLATE,
            chat("a", "a", "c", "d", "e"),
            "<s>[user]a</s>[assistant]a</s>[user]c</s>[assistant]d</s>",
            "a</s>d</s>",
        ),
    ],
)
def test_the_loss_is_on_the_answers(tmp_path, template, row, text, targets):
    tokenizer = make_tokenizer(template)
    examples = tokenise(tokenizer, write_rows(tmp_path / "train.jsonl", [row]))
    assert tokenizer.decode(examples.tokens) == text
    assert tokenizer.decode(examples.tokens[examples.is_target]) == targets
