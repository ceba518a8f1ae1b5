"""Rows of text into tokens and targets. `src/workloads/finetuning/examples.ts` writes the rows."""

import hashlib
import json
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor

from yardstick.errors import InputError
from yardstick.plan import Json, Pretrained, Shard
from yardstick.records import replacing
from yardstick.workloads.finetuning.chat import REASONING_KEYS, Chat, Turn
from yardstick.workloads.finetuning.model import load_tokenizer

IGNORED = -100  # the label of a token that the loss leaves out, as in transformers
TURNS_AT_ONCE = 1024
VERSION = 2  # raise it when the same rows get other tokens or targets: two versions' runs are not pooled


@dataclass(frozen=True)
class Examples:
    """Every row's tokens, end to end."""

    tokens: np.ndarray
    is_target: np.ndarray
    starts: np.ndarray  # and the end of the last row
    sources: np.ndarray  # each row's line in the file, from 0; a chat may be split into several rows

    def lengths(self, context: int) -> np.ndarray:
        """Of each row up to its last target within the context; 0 if it has none there."""
        targets, firsts = np.flatnonzero(np.r_[True, self.is_target]) - 1, self.starts[:-1]
        limits = np.minimum(self.starts[1:], firsts + context)
        return np.maximum(targets[np.searchsorted(targets, limits) - 1] + 1 - firsts, 0)

    def tally(self, rows: np.ndarray, context: int) -> Json:
        dropped = self.lengths(context)[rows] == 0
        cut = (np.diff(self.starts)[rows] > context) & ~dropped
        return {"rows": len(rows), "cut": int(cut.sum()), "dropped": int(dropped.sum())}

    def pad(self, rows: Any, lengths: np.ndarray) -> Tensor:
        """(rows, 2, longest): these rows' tokens and labels, cut by `lengths` and padded on the right."""
        padded = np.zeros((len(rows), 2, lengths[rows].max()), np.int64)
        padded[:, 1] = IGNORED
        for out, start, length in zip(padded, self.starts[rows], lengths[rows], strict=True):
            out[0, :length] = self.tokens[start : start + length]
            out[1, :length] = np.where(self.is_target[start : start + length], out[0, :length], IGNORED)
        return torch.from_numpy(padded)


def load_examples(spec: Pretrained, shard: Shard, cache: Path) -> Examples:
    """Tokenises a file once for all the runs of a study."""
    key = [spec.revision, shard.sha256, transformers.__version__, VERSION]
    path = cache / f"{hashlib.sha256(json.dumps(key).encode()).hexdigest()[:16]}.npz"
    if not path.exists():
        examples = tokenise(load_tokenizer(spec), shard.path)
        cache.mkdir(parents=True, exist_ok=True)
        with replacing(path, writer=uuid.uuid4().hex) as file:  # a cluster's jobs may all be here at once
            np.savez(file, **vars(examples))
    with np.load(path) as stored:
        return Examples(**stored)


def tokenise(tokenizer: Any, path: Path) -> Examples:
    """A chat's turns share a row for as long as each one's prompt continues it."""
    if not tokenizer.eos_token:
        raise InputError("The model's tokenizer has no end token. Set `eos_token` in tokenizer_config.json.")

    def encode(texts: Sequence[str]) -> list[list[int]]:
        return tokenizer(list(texts), add_special_tokens=False, verbose=False)["input_ids"]

    tokens: list[np.ndarray] = []
    targets: list[np.ndarray] = []
    sources: list[int] = []
    turns = _turns_of_file(tokenizer, path)
    while some := list(islice(turns, TURNS_AT_ONCE)):
        prompts, wholes = encode([p for _, _, p, _ in some]), encode([p + r for _, _, p, r in some])
        for (source, start, _, reply), prompt, whole in zip(some, prompts, wholes, strict=True):
            if whole[: len(prompt)] != prompt:  # one token spans both, which no model could generate
                whole = prompt + encode([reply])[0]
            ids = np.array(start + whole, np.int32)
            is_target = np.arange(len(ids)) >= max(len(start + prompt), 1)
            if sources[-1:] == [source] and np.array_equal(tokens[-1], (start + prompt)[: len(tokens[-1])]):
                is_target[: len(tokens.pop())] = targets[-1]
                del targets[-1], sources[-1]
            tokens.append(ids)
            targets.append(is_target)
            sources.append(source)
    starts = np.cumsum([0, *map(len, tokens)])
    return Examples(np.concatenate(tokens), np.concatenate(targets), starts, np.array(sources))


def _turns_of_file(tokenizer: Any, path: Path) -> Iterator[tuple[int, list[int], str, str]]:
    """Each turn's line, the tokens before its prompt, the prompt and the reply."""
    chat, first = Chat(tokenizer), tokenizer.encode("a", add_special_tokens=False)[0]
    start = list(takewhile(first.__ne__, tokenizer.encode("a")))  # a chat template writes these itself
    with path.open("rb") as lines:
        for source, row in enumerate(map(json.loads, lines)):
            is_chat = "messages" in row and tokenizer.chat_template
            try:
                turns = chat.turns(row["messages"]) if is_chat else _plain_turns(row, tokenizer.eos_token)
            except Exception as error:
                words = json.dumps(row["messages"][0]["content"][:60], ensure_ascii=False)
                split = "validation" if path.stem == "val" else "training"
                raise InputError(
                    f"Row {source + 1} of the {split} data, which starts {words}, does not fit the model's "
                    f"chat template ({error}). Correct or remove it."
                ) from error
            yield from ((source, [] if is_chat else start, *turn) for turn in turns)


def _plain_turns(row: Json, eos: str) -> list[Turn]:
    """An answer or a text is followed by the end token, and any other message by a newline."""
    text, turns = "", []
    for message in row.get("messages") or [{"role": "assistant", "content": row["text"]}]:
        if any(map(message.get, ("tool_calls", *REASONING_KEYS))):
            raise ValueError("there is none, so tool calls and reasoning have no place")
        if is_answer := message["role"] == "assistant":
            turns.append((text, message["content"] + eos))
        text += message["content"] + (eos if is_answer else "\n")
    return turns
