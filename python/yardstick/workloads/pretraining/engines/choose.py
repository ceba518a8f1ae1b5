"""The fastest engine that is right for a model and its optimizer."""

import traceback

import torch
from torch import nn

from yardstick.info import has_bf16
from yardstick.plan import Run
from yardstick.workloads.pretraining.engines.plain import PlainEngine


def choose_engine(model: nn.Module, run: Run, eager_because: str | None) -> tuple[PlainEngine, list[str]]:
    """The engine, and notes for the reader."""
    recipe, device = run.recipe, next(model.parameters()).device
    plain = PlainEngine(model, recipe)
    if not has_bf16(device):
        where = "On a CPU" if device.type == "cpu" else "This GPU has no bf16, so"
        return plain, [f"{where} weights are stored as each arm says, and multiplied in fp32."]
    if not recipe.compile:
        return plain, []
    if eager_because:
        return plain, [f"Fell back to eager mode: {eager_because}."]
    notes: list[str] = []
    is_transformed = run.transform or recipe.activation_checkpointing or recipe.precision in ("fp32", "fp8")
    for name in ("CompiledEngine",) if is_transformed else ("kernel_engine", "CompiledEngine"):
        try:
            from yardstick.workloads.pretraining.engines import captured  # Triton may be absent

            if engine := getattr(captured, name)(model, recipe):
                return engine, notes
        except torch.OutOfMemoryError:
            raise
        except Exception as error:
            traceback.print_exc()
            reason = traceback.format_exception_only(error)[0].splitlines()[0]
            notes = [f"Fell back to the slower compiled engine: the Triton kernels failed ({reason})."]
    return plain, [f"Fell back to eager mode: the model could not be compiled and captured ({reason})."]
