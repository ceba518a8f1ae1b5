"""A finished run's record; `src/core/records.ts` documents each field."""

from yardstick.plan import Json, Recipe
from yardstick.train.history import History
from yardstick.train.trainer import Trainer
from yardstick.train.weights import count_parameters


def tokens_per_second(history: History, recipe: Recipe) -> float | None:
    tokens = history.timed_steps * recipe.step_tokens - history.timed_unfilled
    return tokens / history.timed_s if history.timed_s else None


def summarise(
    trainer: Trainer, history: History, onset: int | None, eval_tokens: int, elapsed_s: float
) -> Json:
    run = trainer.run
    recipe, steps, diverged = run.recipe, len(history.rows), onset is not None
    return {
        "n_params": count_parameters(trainer.model),
        "n_trained": sum(p.numel() for p in trainer.model.parameters() if p.requires_grad),
        "steps": steps,
        "tokens": steps * recipe.step_tokens - history.unfilled,
        "final_loss": history.rows[-1][2],
        "peak_bytes": history.peak_bytes,
        **({"peak_bytes_by_gpu": history.peak_bytes_by_gpu} if run.parallel else {}),
        "elapsed_s": round(elapsed_s, 1),
        "stop_reason": "diverged" if diverged else "steps" if steps == recipe.steps else "time",
        "divergence": {"onset": onset, "stop": steps - 1} if diverged else None,
        "evals": history.evals,
        "eval_tokens": eval_tokens,
        "tokens_per_s": tokens_per_second(history, recipe),
        "implementation": trainer.built.implementation,
        "engine": trainer.engine.name,
        **({"transforms": trainer.transforms} if trainer.transforms else {}),
        "notes": [*trainer.notes, *trainer.built.notes, *history.notes],
        "storage": history.storage,
        "init_digest": trainer.init_digest,
        **history.diagnostics,
        "environment": trainer.environment(),
    }
