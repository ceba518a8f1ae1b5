"""Copies the logs and stores that a command left into the study, and nothing else."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from yardstick.records import replacing
from yardstick.supervise.redaction import Secrets

# No limit holds for a store, or for a file that may hold metrics: it would change what is judged.
MAX_JSON_BYTES, MAX_FILE_BYTES, MAX_RUN_BYTES, MAX_FILES = 8 << 20, 32 << 20, 64 << 20, 2000

PIECE = 1 << 20
METRICS = re.compile(rb"step|epoch|iter|loss|acc|score|reward|return|metric", re.IGNORECASE)
TEXT = re.compile(r"\.(jsonl|ndjson|json|csv|tsv|txt|log|out)$", re.IGNORECASE)
BINARY = re.compile(r"tfevents|\.wandb$|\.(db|sqlite3?)(-wal)?$")
MODEL_FILE = re.compile(r"(tokenizer.*|vocab.*|merges|special_tokens_map|added_tokens|.*\.index)\.(json|txt)")
CHECKPOINT = re.compile(r"checkpoint|ckpt|weights", re.IGNORECASE)
TRAINER_STATE = re.compile(r"(.*)checkpoint-(\d+)/trainer_state\.json")


def _is_mlflows(out: Path, name: Path) -> bool:
    """A run's `meta.yaml`, and its files under metrics, params and tags, which have no suffix."""
    owners = (folder.parent for folder in name.parents if folder.name in ("metrics", "params", "tags"))
    return name.name == "meta.yaml" or any((out / owner / "meta.yaml").is_file() for owner in owners)


def _is_log(out: Path, name: Path) -> bool:
    if _is_mlflows(out, name) or BINARY.search(name.name) or name.name == "trainer_state.json":
        return True
    of_a_model = MODEL_FILE.fullmatch(name.name) or (name.suffix == ".json" and CHECKPOINT.search(str(name)))
    return bool(TEXT.search(name.name)) and not of_a_model


def find_logs(out: Path) -> list[list[Path]]:
    """The most wanted first. A database and its write-ahead log are one entry: neither is whole alone."""
    names = [Path(folder, file).relative_to(out) for folder, _, files in os.walk(out) for file in files]
    logs = {name for name in names if _is_log(out, name) and (out / name).is_file()}
    # transformers saves its whole history again in each checkpoint.
    states = sorted((m[1], int(m[2]), name) for name in logs if (m := TRAINER_STATE.fullmatch(str(name))))
    logs -= {name for *_, name in states} - set({parent: name for parent, _, name in states}.values())

    def rank(name: Path) -> tuple[bool, bool, int, Path]:
        is_store = BINARY.search(name.name) or _is_mlflows(out, name)
        return name != Path("metrics.jsonl"), not is_store, (out / name).stat().st_size, name

    firsts = sorted((name for name in logs if not name.name.endswith("-wal")), key=rank)
    return [[name, *({Path(f"{name}-wal")} & logs)] for name in firsts]


def keep_logs(
    out: Path, kept: Path, secrets: Secrets, metrics: list[str]
) -> tuple[dict[str, int], list[str]]:
    """The size of each copy by its path, and notes on logs that were left out."""
    sizes: dict[str, int] = {}
    left_out: dict[str, list[str]] = {}
    for names in find_logs(out):
        try:
            reason = _why_not_keep(out, names, secrets, sizes, metrics)
        except OSError as error:
            reason = f"it cannot be read ({error.strerror})"
        if reason:
            left_out.setdefault(reason, []).append(secrets.redact_text(str(names[0])))
            continue
        for name in names:
            for folder in reversed(name.parents):
                (kept / folder).mkdir(exist_ok=True)
            with replacing(kept / name) as file:
                pieces = read_pieces(out / name)
                file.writelines(pieces if BINARY.search(name.name) else map(secrets.redact, pieces))
                sizes[name.as_posix()] = file.tell()
    return sizes, [f"Not kept, as {reason}: {_some(names)}." for reason, names in left_out.items()]


def read_pieces(path: Path) -> Iterator[bytes]:
    """In whole lines, so that no secret is cut in two."""
    with path.open("rb") as file:
        while piece := file.read(PIECE) + file.readline():
            yield piece


def _why_not_keep(
    out: Path, names: list[Path], secrets: Secrets, sizes: dict[str, int], metrics: list[str]
) -> str | None:
    first, is_binary = names[0], BINARY.search(names[0].name)
    start, size = next(read_pieces(out / first), b""), (out / first).stat().st_size
    if not str(first).isprintable():
        return "its name is not plain text"
    pieces = (piece for name in names for piece in read_pieces(out / name))
    if secrets.occur_in(os.fsencode(first)) or (is_binary and any(map(secrets.occur_in, pieces))):
        return "it holds the value of a secret"
    limit = MAX_JSON_BYTES if first.suffix == ".json" else MAX_FILE_BYTES
    has_room = sum(sizes.values()) + size <= MAX_RUN_BYTES and len(sizes) < MAX_FILES
    if (size <= limit and has_room) or is_binary or _is_mlflows(out, first):
        return None
    if METRICS.search(start) or any(name.encode() in piece for piece in pieces for name in metrics):
        return None
    return f"it names no metric, and is over {limit >> 20} MiB or the run's {MAX_RUN_BYTES >> 20} MiB"


def _some(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
