"""The training loop."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from yardstick.flashoptim.portable import PortableOptimizer
from yardstick.flashoptim.state_check import FirstStepWitness
from yardstick.flashoptim.trace import is_trace_step, measure_state_error, trace_next_step
from yardstick.optim.storage import measure_storage
from yardstick.plan import Json, Run
from yardstick.train.checkpoint import UnusableCheckpoint, load_checkpoint, save_checkpoint
from yardstick.train.clock import StepClock
from yardstick.train.divergence import DivergenceWatch
from yardstick.train.history import CsvWriter, History, Row
from yardstick.train.schedule import rate_factor
from yardstick.train.summary import summarise, tokens_per_second
from yardstick.train.trainer import Trainer
from yardstick.workloads.pretraining.batches import Batches, Corpus, held_out_rows

BURST_TOKENS = 250_000  # queued on a GPU between two looks at the loss


@dataclass(frozen=True)
class Controls:
    csv: Path
    checkpoint: Path | None = None
    checkpoint_every_s: float = math.inf
    should_stop: Callable[[], bool] = lambda: False
    on_progress: Callable[[int, float, float | None], None] = lambda step, loss, speed: None


def train(trainer: Trainer, run: Run, corpus: Corpus, controls: Controls) -> Json | None:
    """Returns the run's record, or None if it was told to stop."""
    recipe, started = run.recipe, time.monotonic()
    history = _begin_or_resume(trainer, run, corpus.vocab, controls.checkpoint)
    rows = history.rows
    started -= rows[-1][1] if rows else 0
    batches = Batches(corpus.train, recipe, run.data_seed, start=len(rows))
    held_out = held_out_rows(corpus.val, recipe).to(trainer.device)
    watch = DivergenceWatch()
    for row in rows:
        watch.see(row[2])

    saved_at = time.monotonic()
    with CsvWriter(controls.csv, rows) as csv:
        while True:
            fresh = _train_burst(
                trainer, run, history, batches.take(_burst_length(trainer, len(rows))), started
            )
            csv.append(fresh)
            for step, _, loss, _ in fresh:
                watch.see(loss)
                if step % 50 == 0:
                    speed = tokens_per_second(history, recipe) or 0
                    print(f"[{run.arm}] step {step} loss {loss:.4f} ({speed:.0f} tok/s)", flush=True)
            controls.on_progress(len(rows), rows[-1][2], tokens_per_second(history, recipe))

            out_of_time = run.time_budget_s is not None and time.monotonic() - started >= run.time_budget_s
            finished = len(rows) == recipe.steps or watch.certain or out_of_time
            if finished or (recipe.eval_every and len(rows) % recipe.eval_every == 0):
                _evaluate(trainer, run, history, held_out)
            if finished:
                break
            stopping = controls.should_stop()
            if controls.checkpoint and (
                stopping or time.monotonic() - saved_at >= controls.checkpoint_every_s
            ):
                save_checkpoint(controls.checkpoint, trainer, history)
                saved_at = time.monotonic()
            if stopping:
                return None
    if watch.onset is not None:
        print(f"[{run.arm}] DIVERGED at step {watch.onset} (loss={rows[-1][2]})", flush=True)
    return summarise(trainer, run, history, watch.onset, held_out[:, 1:].numel(), time.monotonic() - started)


def _begin_or_resume(trainer: Trainer, run: Run, vocab: int, checkpoint: Path | None) -> History:
    trainer.begin(run, vocab)
    try:
        return load_checkpoint(checkpoint, trainer) if checkpoint and checkpoint.exists() else History()
    except UnusableCheckpoint as reason:
        print(note := f"Started again: {reason}.", flush=True)
        trainer.begin(run, vocab)
        return History(notes=[note])


def _burst_length(trainer: Trainer, done: int) -> int:
    """Bursts end at fixed steps, so a resumed run stops and evaluates where an unbroken one would."""
    recipe = trainer.recipe
    if trainer.device.type != "cuda" or done == 0:
        return 1
    size = min(max(BURST_TOKENS // recipe.step_tokens, 1), 50)
    return min(period - done % period for period in (size, recipe.eval_every, recipe.steps) if period)


def _train_burst(trainer: Trainer, run: Run, history: History, tokens: Tensor, started: float) -> list[Row]:
    """Queues every step, then waits once."""
    steps = range(len(history.rows), len(history.rows) + len(tokens))
    on_gpu = trainer.device.type == "cuda"
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
    clock = StepClock(trainer.device)
    losses, untimed = [], set()
    for step, batch in zip(steps, tokens.to(trainer.device), strict=True):
        trainer.set_rate(rate_factor(run.recipe, step))
        witness = None
        if step == 0 and run.optimizer.built_in:
            witness = FirstStepWitness(trainer.optimizer, run.optimizer.algorithm, run.recipe)
        losses.append(trainer.engine.gradients(batch))
        if _is_traced(run, trainer.optimizer, step + 1):
            assert isinstance(trainer.optimizer, PortableOptimizer)
            history.state_trace.append({"step": step + 1, **trace_next_step(trainer.optimizer)})
            untimed.add(step)
        trainer.step()
        if step == 0:
            history.storage = measure_storage(trainer.model, trainer.optimizer, run.optimizer.built_in)
            history.state_check = witness.judge() if witness else None
            untimed.add(step)
        clock.mark()
    times = clock.read()
    trainer.check_graph()
    if on_gpu and (not untimed or history.peak_bytes is None):
        history.peak_bytes = torch.cuda.max_memory_allocated() + trainer.engine.graph_bytes
    for step, loss, begun, ended in zip(steps, torch.stack(losses).tolist(), times, times[1:], strict=False):
        history.rows.append((step, ended - started, loss, trainer.peak_rate * rate_factor(run.recipe, step)))
        if step not in untimed:
            history.timed_steps += 1
            history.timed_s += ended - begun
    return history.rows[steps.start :]


def _is_traced(run: Run, optimizer: torch.optim.Optimizer, step: int) -> bool:
    spec = run.optimizer
    portable = spec.kind == "flash" and isinstance(optimizer, PortableOptimizer)
    return portable and not spec.gradient_release and is_trace_step(step)


def _evaluate(trainer: Trainer, run: Run, history: History, held_out: Tensor) -> None:
    step = len(history.rows)
    history.evals.append({"step": step, "loss": trainer.held_out_loss(held_out)})
    print(f"[{run.arm}] held-out loss after {step} steps {history.evals[-1]['loss']:.4f}", flush=True)
    if run.optimizer.kind == "reference":
        errors = measure_state_error(trainer.optimizer, run.optimizer.algorithm)
        history.state_error.extend({"step": step, **error} for error in errors)
