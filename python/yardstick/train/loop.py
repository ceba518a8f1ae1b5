"""The training loop, and the record that it gives; `src/core/records.ts` documents each field."""

import math
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import compress, count, pairwise
from pathlib import Path
from typing import TextIO

import torch
from torch import Tensor

from yardstick.optim.storage import measure_storage
from yardstick.plan import Json, Run
from yardstick.train.checkpoint import begin_or_resume, save_checkpoint
from yardstick.train.clock import StepClock
from yardstick.train.diagnostics import Diagnostics
from yardstick.train.divergence import DivergenceWatch
from yardstick.train.eager import NeedsEager
from yardstick.train.history import Row
from yardstick.train.trainer import Trainer
from yardstick.train.weights import count_parameters
from yardstick.train.workload import Workload

BURST_TOKENS = 250_000  # queued on a GPU between two looks at the loss


@dataclass(frozen=True)
class Controls:
    csv: Path
    checkpoint: Path | None = None
    checkpoint_every_s: float = math.inf
    should_stop: Callable[[], bool] = lambda: False
    on_progress: Callable[[int, float, float | None], None] = lambda step, loss, speed: None
    diagnoses: bool = False


def train(trainer: Trainer, run: Run, workload: Workload, controls: Controls) -> Json | None:
    """Returns the run's record, or None if it was told to stop."""
    trainer.needs, checkpoint = set(), controls.checkpoint
    while True:
        try:
            return Attempt(trainer, run, workload, controls, checkpoint).train()
        except NeedsEager:
            pass
        except torch.OutOfMemoryError:
            if not (workload.is_large and trainer.may_be_captured):
                raise
            trainer.needs.add("memory")  # an eager step frees its gradients and activations in turn
        checkpoint = None
        if workload.is_large:
            trainer.drop_model()


class Attempt:
    def __init__(
        self, trainer: Trainer, run: Run, workload: Workload, controls: Controls, resume: Path | None
    ) -> None:
        self.trainer, self.run, self.workload, self.controls = trainer, run, workload, controls
        self.started = time.monotonic()
        self.history = begin_or_resume(trainer, run, workload, resume)
        self.started -= self.history.rows[-1][1] if self.history.rows else 0
        self.validation = workload.validation_rows(run).to(trainer.device)
        self.diagnostics = Diagnostics(trainer, self.history.diagnostics, controls.diagnoses)
        self.watch = DivergenceWatch()

    def train(self) -> Json | None:
        run, controls, rows, ranks = self.run, self.controls, self.history.rows, self.trainer.ranks
        batches = self.workload.batches(run, start=len(rows))
        if self.workload.scores_at_start and not rows:
            self._evaluate()
            self.started += self._assess()
        saved_at = time.monotonic()
        with open(controls.csv if ranks.rank == 0 else os.devnull, "w", newline="") as csv:
            csv.write("step,elapsed_s,loss,lr\n")
            self._log(rows, csv)
            while True:
                fresh = self._train_burst(batches.take(self._burst_length()))
                self._log(fresh, csv)
                done, speed = len(rows), self.history.tokens_per_s(run.recipe)
                for step, _, loss, _ in fresh:
                    if step % 50 == 0:
                        self._say(f"step {step} loss {loss:.4f} ({speed or 0:.0f} tok/s)")
                controls.on_progress(done, rows[-1][2], speed)

                now = time.monotonic()
                told = ranks.gather((now - self.started, now - saved_at, controls.should_stop()))
                elapsed_s, unsaved_s, stopping = map(max, zip(*told, strict=True))  # all ranks decide alike
                out_of_time = run.time_budget_s is not None and elapsed_s >= run.time_budget_s
                finished = done == run.recipe.steps or self.watch.certain or out_of_time
                if finished or (run.recipe.eval_every and done % run.recipe.eval_every == 0):
                    self._evaluate()
                    self.diagnostics.after_evaluation(done)
                if finished:
                    break

                if controls.checkpoint and (stopping or unsaved_s >= controls.checkpoint_every_s):
                    save_checkpoint(controls.checkpoint, self.trainer, self.history)
                    saved_at = time.monotonic()
                if stopping:
                    return None
            if ranks.rank == 0:
                os.fsync(csv.fileno())
        self.trainer.check_replicas()
        if self.watch.onset is not None:
            self._say(f"DIVERGED at step {self.watch.onset} (loss={rows[-1][2]})")
        self.started += self._assess()
        return self._record()

    def _say(self, text: str) -> None:
        print(f"[{self.run.arm}] {text}", flush=True)

    def _log(self, rows: list[Row], csv: TextIO) -> None:
        """Rows reach the file as they come, so that a killed run leaves its curve."""
        for step, at, loss, lr in rows:
            self.watch.see(loss)
            csv.write(f"{step},{at:.2f},{loss:.9g},{lr:.7g}\n")  # nine digits give an fp32 value back exactly
        csv.flush()

    def _evaluate(self) -> None:
        self.history.evals.append({"step": len(self.history.rows)})
        with self.trainer.evaluating():
            self.trainer.check_graph()
            self._add_metrics(self.workload.evaluate(self.trainer.engine, self.run, self.validation))

    def _assess(self) -> float:
        """Returns the seconds that it took, which are no part of training."""
        history, begun, done = self.history, time.monotonic(), len(self.history.rows)
        loss = history.rows[-1][2] if done else history.evals[0]["loss"]
        beat = partial(self.controls.on_progress, done, loss, None)
        with self.trainer.evaluating():
            metrics, fields = self.workload.assess(self.trainer.engine, self.run, done > 0, beat)
        history.notes += fields.pop("notes", [])
        history.diagnostics |= fields
        self._add_metrics(metrics)
        return time.monotonic() - begun

    def _add_metrics(self, metrics: Json) -> None:
        self.history.evals[-1] |= metrics
        for name, value in metrics.items():
            self._say(f"validation {name} after {len(self.history.rows)} steps {value:.4f}")

    def _burst_length(self) -> int:
        """Bursts end at fixed steps, so a resumed run stops and evaluates where an unbroken one would."""
        recipe, done = self.run.recipe, len(self.history.rows)
        if self.trainer.device.type != "cuda" or done == 0:
            return 1
        size = min(max(BURST_TOKENS // recipe.step_tokens, 1), 50)
        return min(period - done % period for period in (size, recipe.eval_every, recipe.steps) if period)

    def _train_burst(self, data: Tensor) -> list[Row]:
        """Queues every step, then waits once."""
        trainer, history, engine = self.trainer, self.history, self.trainer.engine
        done, built_in = len(history.rows), self.run.optimizer.built_in
        if on_gpu := trainer.device.type == "cuda":
            torch.cuda.reset_peak_memory_stats()
        clock, losses, lrs, timed = StepClock(trainer.device), [], [], []
        for step, batches in enumerate(data if engine.takes_cpu_batches else data.to(trainer.device), done):
            lrs.append(trainer.set_lr(step))
            with self.diagnostics.around_step(step):
                losses.append(engine.gradients(batches))
                is_traced = self.diagnostics.before_update(step)
                trainer.update(batches)
            if step == 0:
                history.storage = measure_storage(trainer.model, trainer.optimizer, built_in)
            timed.append(step > 0 and not is_traced)
            clock.mark()
        times = clock.read()
        trainer.check_graph()
        if on_gpu and (all(timed) or history.peak_bytes is None):
            graph_bytes = engine.graph_bytes + getattr(trainer.step, "graph_bytes", 0)
            history.peak_bytes_by_gpu = trainer.ranks.gather(torch.cuda.max_memory_allocated() + graph_bytes)
            history.peak_bytes = max(history.peak_bytes_by_gpu)
        elapsed = (at - self.started for at in times[1:])
        history.rows += zip(count(done), elapsed, torch.stack(losses).tolist(), lrs)
        unfilled = [engine.unfilled(batches) for batches in data]
        history.unfilled += sum(unfilled)
        history.timed_unfilled += sum(compress(unfilled, timed))
        history.timed_steps += sum(timed)
        history.timed_s += sum(end - start for start, end in compress(pairwise(times), timed))
        return history.rows[done:]

    def _record(self) -> Json:
        trainer, history, recipe, onset = self.trainer, self.history, self.run.recipe, self.watch.onset
        steps, diverged = len(history.rows), onset is not None
        return {
            "n_params": count_parameters(trainer.model),
            "n_trained": sum(p.numel() for p in trainer.model.parameters() if p.requires_grad),
            "steps": steps,
            "tokens": steps * recipe.step_tokens - history.unfilled,
            "final_loss": history.rows[-1][2],
            "peak_bytes": history.peak_bytes,
            **({"peak_bytes_by_gpu": history.peak_bytes_by_gpu} if self.run.parallel else {}),
            "elapsed_s": round(time.monotonic() - self.started, 1),
            "stop_reason": "diverged" if diverged else "steps" if steps == recipe.steps else "time",
            "divergence": {"onset": onset, "stop": steps - 1} if diverged else None,
            "evals": history.evals,
            "eval_tokens": trainer.engine.count(self.validation),
            "tokens_per_s": history.tokens_per_s(recipe),
            "implementation": trainer.built.implementation,
            "engine": trainer.engine.name,
            **({"transforms": trainer.transforms} if trainer.transforms else {}),
            "notes": [*trainer.notes, *trainer.built.notes, *history.notes],
            "storage": history.storage,
            "init_digest": trainer.init_digest,
            **history.diagnostics,
            "environment": trainer.environment(),
            **self.workload.describe(self.run),
        }
