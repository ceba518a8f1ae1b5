"""Which rows a run trains and is scored on."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count, islice
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
from torch import Tensor, nn
from torch.nn.attention import sdpa_kernel

from yardstick.errors import InputError, describe_failure
from yardstick.info import has_bf16
from yardstick.plan import Answers, Json, Plan, Pretrained, Recipe, Run, Windows
from yardstick.train.engine import ANY_LENGTH, Engine
from yardstick.train.workload import VALIDATION_SEED, Workload
from yardstick.workloads.finetuning.answers import Judge, Question, list_questions, stop_tokens
from yardstick.workloads.finetuning.engine import AnswerEngine
from yardstick.workloads.finetuning.examples import VERSION, Examples, load_examples
from yardstick.workloads.finetuning.keep import save_weights, weights_folder
from yardstick.workloads.finetuning.model import load_model, load_tokenizer
from yardstick.workloads.finetuning.packed import SAMPLED_BATCHES, choose_engine


class Batches:
    """From step `start` on. The order depends on the seed alone, and not on how a step is accumulated."""

    def __init__(self, examples: Examples, recipe: Recipe, seed: int, start: int) -> None:
        self.examples, self.recipe, self.lengths = examples, recipe, examples.lengths(recipe.context)
        usable = _with_targets(np.arange(len(examples)), self.lengths, "training", recipe.context)
        self.rows = islice(self._draw(usable, seed), start * recipe.accumulate * recipe.batch, None)

    def _draw(self, rows: np.ndarray, seed: int) -> Iterator[int]:
        for epoch in count():
            random = np.random.RandomState([seed, epoch])
            yield from random.choice(rows, len(rows), replace=self.recipe.sampling == "random")

    def take(self, steps: int) -> Tensor:
        shape = (steps, self.recipe.accumulate, self.recipe.batch)
        rows = np.fromiter(islice(self.rows, steps * shape[1] * shape[2]), np.int64)
        return self.examples.pad(rows, self.lengths[rows]).unflatten(0, shape)


def _with_targets(rows: np.ndarray, lengths: np.ndarray, split: str, context: int) -> np.ndarray:
    if not lengths[rows].any():
        raise InputError(f'No {split} row has an answer in its first {context} tokens. Raise "context".')
    return rows[lengths[rows] > 0]


@dataclass(frozen=True)
class Finetuning(Workload):
    is_large = scores_at_start = True
    versions: ClassVar[Json] = {"targets": VERSION}

    spec: Pretrained
    train: Examples
    val: Examples
    val_file: Path
    answers: Answers | None
    weights: Path | None  # where to keep them

    @classmethod
    def open(cls, plan: Plan, task: Json) -> Self:
        spec, corpus, cache = plan.model(task), plan.required_corpus(task), plan.folder / ".work" / "tokens"
        assert isinstance(spec, Pretrained)
        train, val = (load_examples(spec, shard, cache) for shard in (*corpus.train, corpus.val))
        return cls(spec, train, val, corpus.val.path, plan.answers(task), weights_folder(plan, task))

    def build_model(self, run: Run) -> nn.Module:
        return load_model(self.spec, run.init_seed)

    def build_engine(
        self, model: nn.Module, run: Run, eager_because: str | None
    ) -> tuple[AnswerEngine, list[str]]:
        recipe = run.recipe
        if not has_bf16(next(model.parameters()).device):
            slow = "Without bf16 hardware, weights are stored as each arm says, and multiplied in fp32."
            return AnswerEngine(model, recipe), [slow]
        if not recipe.compile:
            return AnswerEngine(model, recipe), []
        drawn = Batches(self.train, replace(recipe, accumulate=1), VALIDATION_SEED, 0)
        sample = (drawn.take(1)[0, 0] for _ in range(SAMPLED_BATCHES))
        return choose_engine(model, run, eager_because, sample, self.longest_rows(1, recipe.context))

    def batches(self, run: Run, start: int) -> Batches:
        return Batches(self.train, run.recipe, run.data_seed, start)

    def longest_rows(self, batch: int, context: int) -> Tensor:
        """The batch that takes the most memory."""
        lengths = self.train.lengths(context)
        rows = np.resize(
            _with_targets(np.argsort(-lengths, kind="stable"), lengths, "training", context), batch
        )
        return self.train.pad(rows, lengths[rows])

    def _sample(self, run: Run) -> tuple[np.ndarray, int]:
        """The validation rows of a run, and the context that they are cut to."""
        recipe = run.recipe
        windows = run.validation or Windows(recipe.eval_batches * recipe.batch, recipe.context, "shuffle")
        order = np.random.RandomState(VALIDATION_SEED).permutation(self.val.sources[-1] + 1)
        lines = order[windows.skip : windows.skip + windows.rows]
        return np.flatnonzero(np.isin(self.val.sources, lines)), windows.context

    def validation_rows(self, run: Run) -> Tensor:
        """By length, so that little of a batch is padding."""
        rows, context = self._sample(run)
        lengths = self.val.lengths(context)
        rows = _with_targets(rows[np.lexsort((rows, lengths[rows]))], lengths, "validation", context)
        return self.val.pad(rows, lengths[rows])

    def open_judge(self, run: Run) -> tuple[Judge, list[Question]]:
        assert self.answers is not None
        judge = Judge(self.answers, self.val, self.val_file, load_tokenizer(self.spec))
        return judge, judge.checked(list_questions(self.val, *self._sample(run)))

    def assess(self, engine: Engine, run: Run, is_end: bool, beat: Callable[[], None]) -> tuple[Json, Json]:
        metrics: Json = {}
        fields: Json = {}
        if self.answers:
            judge, questions = self.open_judge(run)
            with sdpa_kernel(ANY_LENGTH):
                metrics, answers = judge.score(engine, questions, beat)
            fields |= {"answers": answers} if is_end else {}
        if is_end and self.weights:
            tokenizer = load_tokenizer(self.spec)
            try:
                stops = stop_tokens(self.val, tokenizer)
                fields["weights"] = save_weights(self.weights, engine, self.spec, tokenizer, stops)
            except Exception as error:  # a model that cannot be saved must not cost the run its result
                cause, message = describe_failure(error)
                if cause != "error":
                    raise
                fields["notes"] = [f"Its weights could not be kept ({message})."]
        return metrics, fields

    def describe(self, run: Run) -> Json:
        return {
            "examples": {
                "train": self.train.tally(np.arange(len(self.train)), run.recipe.context),
                "val": self.val.tally(*self._sample(run)),
                "val_digest": hashlib.sha256(self.validation_rows(run).numpy().data).hexdigest()[:16],
            }
        }
