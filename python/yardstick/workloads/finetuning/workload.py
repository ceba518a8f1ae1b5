"""Which rows a run trains and is scored on, and a probe steps on."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

from yardstick.errors import InputError, describe_failure
from yardstick.info import has_bf16
from yardstick.parallel.ranks import Ranks
from yardstick.plan import Answers, Json, Plan, Pretrained, Probe, Run, Windows
from yardstick.probes.memory import Passes, Subject
from yardstick.train.engine import Engine
from yardstick.train.workload import VALIDATION_SEED, Batches, Workload
from yardstick.workloads.finetuning.answers import Judge, list_questions, stop_tokens
from yardstick.workloads.finetuning.engine import AnswerEngine
from yardstick.workloads.finetuning.examples import VERSION, Examples, load_examples
from yardstick.workloads.finetuning.keep import save_weights
from yardstick.workloads.finetuning.model import load_model, load_skeleton, load_tokenizer
from yardstick.workloads.finetuning.packed import SAMPLED_BATCHES, choose_engine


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
        spec, corpus = plan.parse(Pretrained, task["model"]), plan.required_corpus(task)
        cache = plan.folder / ".work" / "tokens"
        train, val = (load_examples(spec, shard, cache) for shard in (*corpus.train, corpus.val))
        answers = plan.parse(Answers, task.get("options", {}).get("answers"))
        weights = plan.folder / "weights" / task["name"] if task.get("keepWeights") else None
        return cls(spec, train, val, corpus.val.path, answers, weights)

    def build_model(self, run: Run) -> nn.Module:
        return load_model(self.spec, run.init_seed)

    def build_engine(self, model: nn.Module, run: Run, eager_because: str | None) -> tuple[Engine, list[str]]:
        recipe, plain = run.recipe, AnswerEngine(model, run.recipe)
        if not has_bf16(plain.device):
            slow = "Without bf16 hardware, weights are stored as each arm says, and multiplied in fp32."
            return plain, [slow]
        if not recipe.compile:
            return plain, []
        drawn = self.batches(replace(run, data_seed=VALIDATION_SEED), 0)
        sample = (drawn.rows(recipe.batch) for _ in range(SAMPLED_BATCHES))
        return choose_engine(model, run, eager_because, sample, self.longest_rows(1, recipe.context))

    def batches(self, run: Run, start: int) -> Batches:
        """The order depends on the seed alone, and not on how a step is accumulated."""
        recipe, lengths = run.recipe, self.train.lengths(run.recipe.context)
        rows = _with_targets(np.arange(len(lengths)), lengths, "training", recipe.context)
        randoms = (np.random.RandomState([run.data_seed, epoch]) for epoch in count())
        epochs = (random.choice(rows, len(rows), replace=recipe.sampling == "random") for random in randoms)
        return Batches(chain.from_iterable(epochs), partial(self.train.pad, lengths=lengths), recipe, start)

    def longest_rows(self, batch: int, context: int) -> Tensor:
        """The batch that takes the most memory."""
        lengths = self.train.lengths(context)
        rows = _with_targets(np.argsort(-lengths, kind="stable"), lengths, "training", context)
        return self.train.pad(np.resize(rows, batch), lengths)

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
        return self.val.pad(rows, lengths)

    def open_judge(self, run: Run, answers: Answers) -> Judge:
        questions = list_questions(self.val, *self._sample(run))
        return Judge(answers, self.val, questions, self.val_file, load_tokenizer(self.spec))

    def assess(self, engine: Engine, run: Run, is_end: bool, beat: Callable[[], None]) -> tuple[Json, Json]:
        metrics: Json = {}
        fields: Json = {}
        if self.answers:
            metrics, answers = self.open_judge(run, self.answers).score(engine, beat)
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
        train = self.train.tally(np.arange(len(self.train.sources)), run.recipe.context)
        digest = hashlib.sha256(self.validation_rows(run).numpy().data).hexdigest()[:16]
        return {"examples": {"train": train, "val": self.val.tally(*self._sample(run)), "val_digest": digest}}


def open_subject(plan: Plan, task: Json, device: torch.device) -> Subject:
    """For the memory probe: real training steps, on the data's longest rows."""
    probe, workload = plan.probe(task), Finetuning.open(plan, task)
    rows = workload.longest_rows(probe.batch, probe.context)
    load_skeleton(spec := workload.spec)  # its imports take seconds, and need not wait for a turn on the GPU

    def passes(probe: Probe, model: nn.Module, ranks: Ranks, create_graph: bool) -> Passes:
        engine = AnswerEngine(model, probe.recipe)
        engine.create_graph, engine.ranks = create_graph, ranks
        return partial(engine.gradients, rows[None])

    return Subject(probe, spec.hf, device, partial(load_model, spec, seed=0), passes)
