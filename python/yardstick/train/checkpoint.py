"""Checkpoints hold tensors and plain values only, and load without running code."""

from pathlib import Path

import torch

from yardstick.info import describe_environment
from yardstick.plan import FORMAT
from yardstick.records import replacing
from yardstick.train.history import History
from yardstick.train.trainer import Trainer


def save_checkpoint(path: Path, trainer: Trainer, history: History) -> None:
    content = {
        "format": FORMAT,
        "init_digest": trainer.init_digest,
        "environment": describe_environment(trainer.device, trainer.built.modules),
        "model": trainer.model.state_dict(),
        "optimizer": trainer.optimizer.state_dict(),
        "history": vars(history),  # its length is the position in the data
        "cpu_random": torch.get_rng_state(),
        "cuda_random": torch.cuda.get_rng_state() if trainer.device.type == "cuda" else None,
    }
    with replacing(path) as file:
        torch.save(content, file)


def load_checkpoint(path: Path | None, trainer: Trainer) -> History:
    """Puts the trainer where the checkpoint left off. Without a usable one, the run starts from step 0."""
    if path is None or not path.exists():
        return History()
    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
        made_for = (content["format"], content["init_digest"], content["environment"])
    except Exception as error:
        return History(notes=[f"Started again: its checkpoint could not be read ({type(error).__name__})."])
    here = describe_environment(trainer.device, trainer.built.modules)
    if made_for[:2] != (FORMAT, trainer.init_digest) or made_for[2]["device"] != here["device"]:
        return History(
            notes=["Started again: its checkpoint came from another device or other initial weights."]
        )
    history = History(**content["history"])
    if made_for[2] != here:
        history.notes.append(f"Its first {len(history.rows)} steps ran under other library versions.")
    trainer.model.load_state_dict(content["model"])
    trainer.optimizer.load_state_dict(content["optimizer"])
    torch.set_rng_state(content["cpu_random"])
    if content["cuda_random"] is not None:
        torch.cuda.set_rng_state(content["cuda_random"])
    print(f"resumed at step {len(history.rows)}", flush=True)
    return history
