"""The training loop."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import torch
from torch import Tensor

from yardstick.optim.storage import measure_storage
from yardstick.plan import Json, Run
from yardstick.train.callback import Callback
from yardstick.train.checkpoint import begin_or_resume, save_checkpoint
from yardstick.train.clock import StepClock
from yardstick.train.divergence import DivergenceWatch
from yardstick.train.eager import NeedsEager
from yardstick.train.history import CsvWriter, History, Row
from yardstick.train.summary import summarise, tokens_per_second
from yardstick.train.trainer import Trainer
from yardstick.train.workload import Workload

BURST_TOKENS = 250_000  # queued on a GPU between two looks at the loss


@dataclass(frozen=True)
class Controls:
    csv: Path
    checkpoint: Path | None = None
    checkpoint_every_s: float = math.inf
    should_stop: Callable[[], bool] = lambda: False
    on_progress: Callable[[int, float, float | None], None] = lambda step, loss, speed: None
    callbacks: Callable[[Trainer, Json], list[Callback]] = lambda trainer, found: []


def train(trainer: Trainer, run: Run, workload: Workload, controls: Controls) -> Json | None:
    """Returns the run's record, or None if it was told to stop."""
    trainer.needs, checkpoint = set(), controls.checkpoint
    while True:
        try:
            return _train(trainer, run, workload, controls, checkpoint)
        except NeedsEager as found:
            trainer.needs.add(found.need)
            checkpoint = None
        except torch.OutOfMemoryError:
            if not (workload.is_large and trainer.may_be_captured):
                raise
            trainer.needs.add("memory")  # an eager step frees its gradients and activations in turn
            checkpoint = None
        if workload.is_large:
            trainer.drop_model()


def _train(
    trainer: Trainer, run: Run, workload: Workload, controls: Controls, resume: Path | None
) -> Json | None:
    recipe, ranks, started = run.recipe, trainer.ranks, time.monotonic()
    history = begin_or_resume(trainer, run, workload, resume)
    rows = history.rows
    started -= rows[-1][1] if rows else 0
    batches = workload.batches(run, start=len(rows))
    validation = workload.validation_rows(run).to(trainer.device)
    callbacks = controls.callbacks(trainer, history.diagnostics)
    watch = DivergenceWatch()
    for row in rows:
        watch.see(row[2])

    if workload.scores_at_start and not rows:
        _evaluate(trainer, history, validation)
        started += _assess(trainer, history, controls)

    saved_at = time.monotonic()
    with CsvWriter(controls.csv if ranks.rank == 0 else None, rows) as csv:
        while True:
            fresh = _train_burst(
                trainer, history, batches.take(_burst_length(trainer, len(rows))), callbacks, started
            )
            csv.append(fresh)
            speed = tokens_per_second(history, recipe)
            for step, _, loss, _ in fresh:
                watch.see(loss)
                if step % 50 == 0:
                    print(f"[{run.arm}] step {step} loss {loss:.4f} ({speed or 0:.0f} tok/s)", flush=True)
            done = len(rows)
            controls.on_progress(done, rows[-1][2], speed)

            now = time.monotonic()
            told = ranks.gather((now - started, now - saved_at, controls.should_stop()))
            elapsed_s, unsaved_s, stopping = map(max, zip(*told, strict=True))  # so all ranks decide alike
            out_of_time = run.time_budget_s is not None and elapsed_s >= run.time_budget_s
            finished = done == recipe.steps or watch.certain or out_of_time
            if finished or (recipe.eval_every and done % recipe.eval_every == 0):
                _evaluate(trainer, history, validation)
                for callback in callbacks:
                    callback.after_evaluation(done)
            if finished:
                break

            if controls.checkpoint and (stopping or unsaved_s >= controls.checkpoint_every_s):
                save_checkpoint(controls.checkpoint, trainer, history)
                saved_at = time.monotonic()
            if stopping:
                return None
    trainer.check_replicas()
    if watch.onset is not None:
        print(f"[{run.arm}] DIVERGED at step {watch.onset} (loss={rows[-1][2]})", flush=True)
    eval_tokens, elapsed_s = trainer.engine.count(validation), time.monotonic() - started
    _assess(trainer, history, controls)
    return summarise(trainer, history, watch.onset, eval_tokens, elapsed_s) | workload.describe(run)


def _evaluate(trainer: Trainer, history: History, validation: Tensor) -> None:
    history.evals.append({"step": len(history.rows)})
    _add_metrics(trainer, history, trainer.evaluate(validation))


def _assess(trainer: Trainer, history: History, controls: Controls) -> float:
    """Returns the seconds that it took, which are no part of training."""
    begun, done = time.monotonic(), len(history.rows)
    loss = history.rows[-1][2] if done else history.evals[0]["loss"]
    metrics, fields = trainer.assess(done > 0, lambda: controls.on_progress(done, loss, None))
    history.notes += fields.pop("notes", [])
    history.diagnostics |= fields
    _add_metrics(trainer, history, metrics)
    return time.monotonic() - begun


def _add_metrics(trainer: Trainer, history: History, metrics: Json) -> None:
    history.evals[-1] |= metrics
    for name, value in metrics.items():
        print(
            f"[{trainer.run.arm}] validation {name} after {len(history.rows)} steps {value:.4f}", flush=True
        )


def _burst_length(trainer: Trainer, done: int) -> int:
    """Bursts end at fixed steps, so a resumed run stops and evaluates where an unbroken one would."""
    recipe = trainer.run.recipe
    if trainer.device.type != "cuda" or done == 0:
        return 1
    size = min(max(BURST_TOKENS // recipe.step_tokens, 1), 50)
    return min(period - done % period for period in (size, recipe.eval_every, recipe.steps) if period)


def _train_burst(
    trainer: Trainer, history: History, data: Tensor, callbacks: list[Callback], started: float
) -> list[Row]:
    """Queues every step, then waits once."""
    steps = range(len(history.rows), len(history.rows) + len(data))
    on_gpu = trainer.device.type == "cuda"
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
    clock = StepClock(trainer.device)
    losses, lrs, timed = [], [], []
    for step, batches in zip(
        steps, data if trainer.engine.takes_cpu_batches else data.to(trainer.device), strict=True
    ):
        watching = [callback for callback in callbacks if callback.watches(step)]
        lrs.append(trainer.set_lr(step))
        for callback in watching:
            callback.before_backward(step)
        losses.append(trainer.engine.gradients(batches))
        for callback in watching:
            callback.before_update(step)
        trainer.update(batches)
        if step == 0:
            history.storage = measure_storage(
                trainer.model, trainer.optimizer, trainer.run.optimizer.built_in
            )
        for callback in watching:
            callback.after_update(step)
        timed.append(step > 0 and not watching)
        clock.mark()
    times = clock.read()
    trainer.check_graph()
    if on_gpu and (all(timed) or history.peak_bytes is None):
        graph_bytes = trainer.engine.graph_bytes + getattr(trainer.step, "graph_bytes", 0)
        history.peak_bytes_by_gpu = trainer.ranks.gather(torch.cuda.max_memory_allocated() + graph_bytes)
        history.peak_bytes = max(history.peak_bytes_by_gpu)
    history.rows += zip(
        steps, (at - started for at in times[1:]), torch.stack(losses).tolist(), lrs, strict=True
    )
    unfilled = [trainer.engine.unfilled(batches) for batches in data]
    history.unfilled += sum(unfilled)
    history.timed_unfilled += sum(compress(unfilled, timed))
    history.timed_steps += sum(timed)
    history.timed_s += sum(times[index + 1] - times[index] for index, counts in enumerate(timed) if counts)
    return history.rows[steps.start :]
