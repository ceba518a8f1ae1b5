"""What the model answers to the validation prompts, by greedy decoding, and how that is scored."""

import json
import math
import re
from collections.abc import Callable
from itertools import chain, takewhile
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from torch.nn.attention import sdpa_kernel

from yardstick.errors import InputError
from yardstick.plan import Answers, Json, UserSource
from yardstick.sources import load_factory
from yardstick.train.engine import ANY_LENGTH, Engine
from yardstick.workloads.finetuning.examples import Examples

PROMPTS_AT_ONCE = 64  # the same for every arm, since a batch's shape moves its rounding
FEWEST_TOKENS = 32
KEPT_ANSWERS, KEPT_CHARACTERS = 2000, 1000  # in a record


class Question(NamedTuple):
    """A row's last turn."""

    line: int  # of the validation file, from 0
    prompt: list[int]
    answer: list[int]


def list_questions(val: Examples, rows: np.ndarray, context: int) -> list[Question]:
    """In the file's order, without those whose answer starts beyond the context."""
    questions = []
    for line, row in {int(val.sources[row]): row for row in sorted(rows)}.items():
        span = slice(val.starts[row], val.starts[row + 1])
        tokens, start = val.tokens[span].tolist(), np.flatnonzero(~val.is_target[span])[-1] + 1
        if start < context:
            questions.append(Question(line, tokens[:start], tokens[start:]))
    return questions


def stop_tokens(val: Examples, tokenizer: Any) -> list[int]:
    """Those that end the data's answers: a template's end of turn need not be the tokenizer's end token."""
    last = set(val.tokens[val.starts[1:] - 1].tolist()) & set(tokenizer.added_tokens_decoder)
    return sorted(last | {tokenizer.eos_token_id})


class Judge:
    def __init__(
        self, settings: Answers, val: Examples, questions: list[Question], file: Path, tokenizer: Any
    ) -> None:
        self.settings, self.questions = settings, questions
        self.tokenizer, self.stops = tokenizer, stop_tokens(val, tokenizer)
        with file.open("rb") as lines:
            self.chats = [json.loads(line).get("messages") for line in lines]
        if not all(self.chats):
            cure = 'Name "prompt" and "answer" in the corpus.'
            raise InputError(f"Plain text has no answers to generate. {cure}")
        try:
            self.pattern = re.compile(settings.pattern or "(?s).*")
        except re.error as error:
            raise InputError(f"answers.pattern is no regular expression of Python's ({error}).") from error
        if not questions:
            raise InputError('No validation row has its last answer within the context. Raise "context".')
        for question in questions:
            if self.extract(expected := self.text(question.answer)) is None:
                raise InputError(
                    f"answers.pattern finds nothing in the answer of validation row {question.line + 1}, "
                    f"which ends {json.dumps(expected[-60:], ensure_ascii=False)}. Correct one of them."
                )

    def text(self, tokens: list[int]) -> str:
        """Up to the stop, and without any reasoning."""
        said = list(takewhile(lambda token: token not in self.stops, tokens))
        return self.tokenizer.decode(said, skip_special_tokens=True).rpartition("</think>")[2].strip()

    def extract(self, text: str) -> str | None:
        found = self.pattern.search(text)
        return ((found[1] if found.groups() else found[0]) or "").strip() if found else None

    @sdpa_kernel(ANY_LENGTH)
    def score(self, engine: Engine, beat: Callable[[], None]) -> tuple[Json, list[Json]]:
        """Each metric's mean, and the record's `answers`."""
        answers, said = list[Json](), self._generate(engine, beat)
        for question in self.questions:
            chat = self.chats[question.line]
            last = max(index for index, message in enumerate(chat) if message["role"] == "assistant")
            prompt, expected = chat[last - 1]["content"], self.text(question.answer)
            output = self.text(said[question.line])
            scores = {"exact_match": float(self.extract(output) == self.extract(expected))}
            if scorer := self.settings.scorer:
                scores[scorer.factory] = self._own_score(scorer, question.line, prompt, output, expected)
            texts = {"prompt": _cut(prompt), "expected": _cut(expected), "output": _cut(output)}
            answers.append({"row": question.line + 1, **texts, "scores": scores})
            beat()
        means = {name: fmean(answer["scores"][name] for answer in answers) for name in scores}
        return means, answers[:KEPT_ANSWERS]

    def _own_score(self, scorer: UserSource, line: int, *texts: str) -> float:
        try:
            if not math.isfinite(score := float(load_factory(scorer)(*texts, **scorer.args))):
                raise ValueError(f"it gave {score}")
        except Exception as error:
            raise InputError(
                f"{scorer.label} failed on validation row {line + 1} ({error!r}). "
                "It must return a number for any prompt, output and expected answer."
            ) from error
        return score

    @torch.no_grad()
    def _generate(self, engine: Engine, beat: Callable[[], None]) -> dict[int, list[int]]:
        """By line. Batches have like lengths, padded on the left. Under FSDP2 every rank takes every pass."""
        model: Any = engine.model
        ranks, ordered = engine.ranks, sorted(self.questions, key=lambda each: len(each.prompt))
        model.generation_config = transformers.GenerationConfig(  # and none of the checkpoint's sampling
            do_sample=False, use_cache=True, eos_token_id=self.stops, pad_token_id=self.stops[0]
        )
        most = self.settings.max_tokens or max(FEWEST_TOKENS, *(len(each.answer) for each in ordered))
        positions = max(getattr(model.config.get_text_config(), "max_position_embeddings", None) or 0, 0)
        batches = [ordered[at : at + PROMPTS_AT_ONCE] for at in range(0, len(ordered), PROMPTS_AT_ONCE)]
        said: list[tuple[int, list[int]]] = []
        with engine.scoring(), model.register_forward_hook(lambda *_: beat()):
            for batch in batches if ranks.is_sharded else batches[ranks.rank :: ranks.size]:
                width = len(batch[-1].prompt)
                rows = [[-1] * (width - len(each.prompt)) + each.prompt for each in batch]
                padded = torch.tensor(rows, device=engine.device)
                tokens = model.generate(
                    input_ids=padded.clamp(min=0),
                    attention_mask=(padded >= 0).long(),
                    max_new_tokens=min(most, positions - width) if positions else most,
                )
                said += zip((each.line for each in batch), tokens[:, width:].tolist(), strict=True)
        ranks.after_evaluation()
        return dict(chain(*ranks.gather(said)))


def _cut(text: str) -> str:
    half = KEPT_CHARACTERS // 2
    return text if len(text) <= KEPT_CHARACTERS else f"{text[:half]} … {text[-half:]}"
