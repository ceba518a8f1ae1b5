"""Checkpoints hold tensors and plain values only, and load without running code.

One is always a single file, written by rank 0. Under FSDP2 it is a zip file with a checkpoint for each rank.
"""

import zipfile
from collections import deque
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

import torch

from yardstick.errors import InputError, describe_failure
from yardstick.optim.snapshot import checksums, restore_snapshot, take_snapshot
from yardstick.parallel.ranks import Ranks
from yardstick.plan import FORMAT, Json, Run
from yardstick.randomness import random_state, restore_random_state
from yardstick.records import replacing
from yardstick.train.history import History
from yardstick.train.trainer import Trainer
from yardstick.train.workload import Workload

PIECE = 64 << 20  # bytes that pass between ranks at a time


class UnusableCheckpoint(Exception):
    """The run must start again, with a new optimizer. The message says why."""


def save_checkpoint(path: Path, trainer: Trainer, history: History) -> None:
    """A user's optimizer that cannot be saved costs its run the checkpoints, not its life."""
    ranks, own, fault = trainer.ranks, BytesIO(), None
    try:
        if ranks.is_sharded:
            torch.save(_content(trainer, history), own)
        elif ranks.rank == 0:
            with replacing(path) as file:
                torch.save(_content(trainer, history), file)
    except Exception as error:
        cause, fault = describe_failure(error)
        if cause != "error" or isinstance(error, OSError):
            raise
    if fault := next(filter(None, ranks.gather(fault)), None):
        if (note := f"It had no checkpoints: its state cannot be saved ({fault}).") not in history.notes:
            history.notes.append(note)
    elif ranks.is_sharded:
        _write_shards(path, own, ranks)


def _write_shards(path: Path, own: BytesIO, ranks: Ranks) -> None:
    def pieces_of(rank: int) -> Iterator[bytes]:
        return iter(lambda: ranks.broadcast(own.read(PIECE if rank == ranks.rank else 0), rank), b"")

    own.seek(0)
    if ranks.rank > 0:
        for rank in range(ranks.size):
            deque(pieces_of(rank), maxlen=0)
        return
    with replacing(path) as file, zipfile.ZipFile(file, "w") as shards:
        for rank in range(ranks.size):
            with shards.open(f"{rank}.pt", "w", force_zip64=True) as shard:
                shard.writelines(pieces_of(rank))


def _content(trainer: Trainer, history: History) -> Json:
    return {
        "format": FORMAT,
        "init_digest": trainer.init_digest,
        "environment": trainer.environment(),
        "model": trainer.model.state_dict(),
        "optimizer": take_snapshot(trainer.optimizer),
        "checksums": [] if trainer.run.optimizer.built_in else sorted(checksums(trainer.optimizer)),
        "user_state": trainer.user_state.save(),
        "engine": trainer.engine.name,
        "needs": sorted(trainer.needs),
        "history": vars(history),  # its length is the position in the data
        "random": random_state(trainer.device),
    }


def begin_or_resume(trainer: Trainer, run: Run, workload: Workload, path: Path | None) -> History:
    notes = []
    if path and trainer.ranks.broadcast(path.exists()):
        try:
            return _resume(trainer, run, workload, path)
        except UnusableCheckpoint as reason:
            notes.append(f"Started again: {reason}.")
            print(notes[0], flush=True)
    trainer.begin(run, workload)
    return History(notes=notes)


def _resume(trainer: Trainer, run: Run, workload: Workload, path: Path) -> History:
    ranks = trainer.ranks
    with ranks.together(UnusableCheckpoint):
        try:
            own = BytesIO(zipfile.Path(path, f"{ranks.rank}.pt").read_bytes()) if ranks.is_sharded else path
            content = torch.load(own, map_location="cpu", weights_only=True)
            saved = content["format"], content["environment"], History.of(content["history"])
        except Exception as error:
            raise UnusableCheckpoint(f"its checkpoint could not be read ({type(error).__name__})") from error
    trainer.needs = set(content.get("needs", ()))
    trainer.begin(run, workload)
    (version, there, history), here = saved, trainer.environment()
    if version > FORMAT or there["device"] != here["device"]:
        raise InputError(
            f"{path} holds {len(history.rows)} steps made on {there['device']}, in format {version}. "
            f"Go on there, or delete it to start again on {here['device']}."
        )
    engine = content.get("engine", trainer.engine.name)
    changed = there["packages"].items() ^ here["packages"].items()
    if engine != trainer.engine.name or any(name.startswith("yardstick ") for name, _ in changed):
        raise UnusableCheckpoint("its checkpoint is from another engine or version, with other numerics")
    if there != here:
        history.notes.append(f"Its first {len(history.rows)} steps ran under other library versions.")
    with ranks.together(UnusableCheckpoint):
        _restore(trainer, content)
    print(f"resumed at step {len(history.rows)}", flush=True)
    return history


def _restore(trainer: Trainer, content: Json) -> None:
    trainer.init_digest = content["init_digest"]
    trainer.model.load_state_dict(content["model"])
    restore_snapshot(trainer.optimizer, content["optimizer"])
    if content["checksums"] and not set(content["checksums"]) <= checksums(trainer.optimizer):
        raise UnusableCheckpoint("its optimizer holds tensors that `load_state_dict` does not restore")
    if "user_state" in content and (lost := trainer.user_state.restore(content["user_state"])) is not None:
        raise UnusableCheckpoint(f"its code keeps state in `{lost}`, which a checkpoint does not restore")
    restore_random_state(content["random"])
