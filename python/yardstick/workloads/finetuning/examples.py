"""Rows of text into tokens and targets. `src/design/finetuning/examples.ts` writes the rows."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, takewhile
from operator import eq
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor

from yardstick.errors import InputError
from yardstick.kinds import KINDS
from yardstick.plan import Json, Pretrained, Shard
from yardstick.workloads.finetuning.model import load_tokenizer

IGNORED = -100  # the label of a token that the loss leaves out, as in transformers
ROWS_AT_ONCE = 1024

Span = tuple[int, int]  # of characters


@dataclass(frozen=True)
class Examples:
    """Every row's tokens, end to end."""

    tokens: np.ndarray
    is_target: np.ndarray
    starts: np.ndarray  # and the end of the last row

    def __len__(self) -> int:
        return len(self.starts) - 1

    def lengths(self, context: int) -> np.ndarray:
        """Of each row up to its last target within the context; 0 if it has none there."""
        targets, firsts = np.flatnonzero(np.r_[True, self.is_target]) - 1, self.starts[:-1]
        limits = np.minimum(self.starts[1:], firsts + context)
        return np.maximum(targets[np.searchsorted(targets, limits) - 1] + 1 - firsts, 0)

    def tally(self, rows: np.ndarray, context: int) -> Json:
        dropped = self.lengths(context)[rows] == 0
        cut = (np.diff(self.starts)[rows] > context) & ~dropped
        return {"rows": len(rows), "cut": int(cut.sum()), "dropped": int(dropped.sum())}

    def pad(self, rows: np.ndarray, lengths: np.ndarray) -> Tensor:
        """(rows, 2, longest): each row's tokens and its labels, padded on the right."""
        padded = np.zeros((len(rows), 2, lengths.max()), np.int64)
        padded[:, 1] = IGNORED
        for out, start, length in zip(padded, self.starts[rows], lengths, strict=True):
            out[0, :length] = self.tokens[start : start + length]
            out[1, :length] = np.where(self.is_target[start : start + length], out[0, :length], IGNORED)
        return torch.from_numpy(padded)


def load_examples(spec: Pretrained, shard: Shard, cache: Path) -> Examples:
    """Tokenises a file once for all the runs of a study."""
    key = [spec.revision, shard.sha256, transformers.__version__, KINDS["finetuning"].numerics]
    path = cache / f"{hashlib.sha256(json.dumps(key).encode()).hexdigest()[:16]}.npz"
    if not path.exists():
        examples = tokenise(load_tokenizer(spec), shard.path)
        cache.mkdir(parents=True, exist_ok=True)
        partial = cache / f"{uuid.uuid4().hex}.partial"  # a cluster's jobs may all be here at once
        with partial.open("wb") as file:
            np.savez(file, **vars(examples))
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    with np.load(path) as stored:
        return Examples(**stored)


def tokenise(tokenizer: Any, path: Path) -> Examples:
    tokens, targets = [], []
    rendered = _render_file(tokenizer, path)
    while rows := list(islice(rendered, ROWS_AT_ONCE)):
        texts = [text for text, _, _ in rows]
        # A chat template writes the start token itself. A file's rows are all of one kind.
        options = {"add_special_tokens": not rows[0][2], "verbose": False}
        encoded = tokenizer(texts, return_offsets_mapping=tokenizer.is_fast, **options)
        for index, (text, spans, _) in enumerate(rows):
            ids = np.array(encoded["input_ids"][index], np.int32)
            is_target = np.zeros(len(ids), bool)
            for start, end in spans:
                if tokenizer.is_fast:
                    offsets = np.array(encoded["offset_mapping"][index]).reshape(-1, 2)
                    is_target |= (offsets[:, 1] > start) & (offsets[:, 0] < end)
                else:
                    first, last = (len(tokenizer.encode(text[:at], **options)) for at in (start, end))
                    is_target[first:last] = True
            is_target[:1] = False  # nothing comes before it
            length = np.flatnonzero(is_target).max(initial=-1) + 1
            tokens.append(ids[:length])
            targets.append(is_target[:length])
    return Examples(np.concatenate(tokens), np.concatenate(targets), np.cumsum([0, *map(len, tokens)]))


def _render_file(tokenizer: Any, path: Path) -> Iterator[tuple[str, list[Span], bool]]:
    """Each row's text, the parts that the loss is on, and whether the chat template made it."""
    with path.open("rb") as lines:
        for number, row in enumerate(map(json.loads, lines), 1):
            if "messages" not in row or not tokenizer.chat_template:
                yield *_render_plain(tokenizer, row), False
                continue
            try:
                yield *_render_chat(tokenizer, row["messages"]), True
            except Exception as error:
                start = json.dumps(row["messages"][0]["content"][:60], ensure_ascii=False)
                raise InputError(
                    f"Row {number} of the {'validation' if path.stem == 'val' else 'training'} data, which "
                    f"starts {start}, does not fit the model's chat template ({error}). Correct or remove it."
                ) from error


def _render_plain(tokenizer: Any, row: Json) -> tuple[str, list[Span]]:
    """An answer or a text is followed by the end token, and any other message by a newline."""
    if not tokenizer.eos_token:
        raise InputError("The model's tokenizer has no end token. Set `eos_token` in tokenizer_config.json.")
    text, spans = "", []
    for message in row.get("messages") or [{"role": "assistant", "content": row["text"]}]:
        start, is_answer = len(text), message["role"] == "assistant"
        text += message["content"] + (tokenizer.eos_token if is_answer else "\n")
        spans += [(start, len(text))] if is_answer else []
    return text, spans


def _render_chat(tokenizer: Any, messages: list[Json]) -> tuple[str, list[Span]]:
    """An answer is all that its turn adds to the template's prompt for it."""

    def render(count: int, prompt: bool = False) -> str:
        return tokenizer.apply_chat_template(messages[:count], tokenize=False, add_generation_prompt=prompt)

    text, spans = render(len(messages)), []
    for index in (index for index, message in enumerate(messages) if message["role"] == "assistant"):
        before, through = render(index, prompt=True), render(index + 1)
        if text.startswith(through) and through.startswith(before):
            spans.append((len(before), len(through)))
            continue
        # Templates that drop earlier reasoning write a turn differently once another follows it.
        content = messages[index]["content"].rpartition("</think>")[2].strip()
        shared = sum(1 for _ in takewhile(bool, map(eq, before, text)))
        start = text.find(content, shared)
        if start < 0 or not content:
            raise ValueError(f"message {index + 1} cannot be found in what the template writes")
        end = start + len(content)
        ends = [(text.find(token, end), len(token)) for token in tokenizer.added_tokens_encoder]
        spans.append((start, sum(min((found for found in ends if found[0] >= 0), default=(end, 0)))))
    return text, spans
