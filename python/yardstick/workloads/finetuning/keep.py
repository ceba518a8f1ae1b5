"""Fine-tuned weights in `weights/NAME/`, as `from_pretrained` or peft loads them."""

import os
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import peft
from safetensors.torch import save_file

from yardstick.plan import Json, Pretrained
from yardstick.train.engine import Engine


def save_weights(folder: Path, engine: Engine, spec: Pretrained, tokenizer: Any, stops: list[int]) -> Json:
    """Every rank calls it. The folder appears only once all of it is on disk. Returns its files' sizes."""
    model: Any = engine.model
    state = model.state_dict()
    if spec.lora:
        state = peft.get_peft_model_state_dict(model, state, save_embedding_layers=False)
    if engine.ranks.is_sharded:
        whole = ((name, t.full_tensor() if hasattr(t, "full_tensor") else t) for name, t in state.items())
        state = {name: tensor.cpu() for name, tensor in whole if engine.ranks.rank == 0}  # one at a time
    if engine.ranks.rank > 0:
        return {}
    partial = folder.with_name(f"{folder.name}.partial")
    folder.parent.mkdir(exist_ok=True)
    (folder.parent / ".gitignore").write_text("*\n")
    shutil.rmtree(partial, ignore_errors=True)
    try:
        tokenizer.save_pretrained(partial)
        if spec.lora:
            base = {"base_model_name_or_path": spec.hf, "revision": None if spec.files else spec.revision}
            config = replace(model.peft_config["default"], task_type="CAUSAL_LM", inference_mode=True, **base)
            config.save_pretrained(partial)
            named = {f"base_model.model.{name}": tensor.contiguous() for name, tensor in state.items()}
            save_file(named, partial / "adapter_model.safetensors", {"format": "pt"})
        else:
            model.generation_config.eos_token_id = stops
            model.save_pretrained(partial, state_dict=state)
        sizes = {}
        for path in sorted(filter(Path.is_file, partial.rglob("*"))):
            sizes[path.relative_to(partial).as_posix()] = path.stat().st_size
            with path.open("rb") as file:
                os.fsync(file.fileno())
        shutil.rmtree(folder, ignore_errors=True)  # left by a kill just before the record was written
        partial.rename(folder)
        return sizes
    finally:
        shutil.rmtree(partial, ignore_errors=True)
