"""Measure the trainer's speed on this machine's GPU. Prints one JSON line for each measurement."""

import argparse
import gc
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from yardstick.bench.card import measure_ceilings, measure_optimizers
from yardstick.bench.training import flops_per_token, measure_baseline, measure_trainer
from yardstick.errors import InputError
from yardstick.info import default_device, describe_environment, has_bf16
from yardstick.plan import Json, Recipe
from yardstick.records import to_json
from yardstick.supervise.child import child_environment
from yardstick.workloads.pretraining.batches import Corpus
from yardstick.workloads.pretraining.models.gpt import SIZES
from yardstick.workloads.pretraining.shards import GPT2_VOCAB, MAGIC, VERSION, check_shard, open_shard

CONTEXT = 1024
CASES = (("flash", 8), ("ref", 8), ("flash", 64))
PARTS = ("training", "optimizers")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="yardstick bench", description=__doc__, epilog="example: yardstick bench --shard train.bin"
    )
    add = parser.add_argument
    add(
        "--baseline",
        type=Path,
        metavar="SCRIPT",
        help="also time this script, which takes gpt2_train.py's flags",
    )
    add("--shard", type=Path, help="train on these tokens (default: random ones with a Zipf distribution)")
    add("--size", default="gpt-124m", choices=[size for size in SIZES if size != "gpt-tiny"])
    add("--sequences", type=int, default=3200, help="how many each measurement trains on (default: 3200)")
    add("--only", choices=PARTS, help="one part of the benchmark")
    return parser.parse_args()


def write_random_shard(path: Path) -> Path:
    tokens = (np.random.RandomState(0).zipf(1.1, 4_000_000) % 50257).astype("<u2")
    header = np.pad(np.array([MAGIC, VERSION, len(tokens)], dtype="<i4"), (0, 253))
    path.write_bytes(header.tobytes() + tokens.tobytes())
    return path


def measure_training(given: argparse.Namespace, flops: float, folder: Path) -> Iterator[Json]:
    shard = given.shard or write_random_shard(folder / "tokens.bin")
    check_shard(shard, GPT2_VOCAB, CONTEXT)
    corpus = Corpus([open_shard(shard)], open_shard(shard), GPT2_VOCAB)
    for arm, batch in CASES:
        for mode in ("deterministic", "free", "baseline"):
            steps = max(given.sequences // batch, 8)
            recipe = Recipe(
                steps, batch, CONTEXT, 6e-4, 300, eval_batches=240 // batch, deterministic=mode != "free"
            )
            try:
                if mode != "baseline":
                    result = measure_trainer(arm, given.size, recipe, corpus, folder)
                elif given.baseline and batch == 8:
                    result = measure_baseline(given.baseline, arm, given.size, recipe, shard, folder)
                else:
                    continue
                result["share_of_matrix_rate"] = (
                    result["tokens_per_s"] * flops_per_token(given.size, CONTEXT) / flops
                )
            except torch.OutOfMemoryError:
                result = {"failed": "this card has too little memory for the batch"}
            gc.collect()
            torch.cuda.empty_cache()
            yield {"arm": arm, "batch": batch, "mode": mode, **result}


def measure(given: argparse.Namespace, folder: Path) -> Iterator[Json]:
    if not has_bf16(default_device()):
        raise InputError(
            "The benchmark needs a CUDA card with bf16 (Ampere or later), and torch sees none here."
        )
    if given.baseline and not given.baseline.is_file():
        raise InputError(f"{given.baseline} is not a file. Give --baseline the path of a Python script.")
    ceilings = measure_ceilings()
    yield describe_environment(default_device(), ["flashoptim"]) | ceilings
    if given.only != "optimizers":
        yield from measure_training(given, ceilings["flops"], folder)
    if given.only != "training":
        yield from measure_optimizers(given.size, ceilings["bytes_per_s"])


def main() -> int:
    given = parse_arguments()
    os.environ.update(child_environment())  # the workers' compile cache
    try:
        with TemporaryDirectory() as folder:
            for row in measure(given, Path(folder)):
                print(
                    to_json({k: float(f"{v:.4g}") if isinstance(v, float) else v for k, v in row.items()}),
                    flush=True,
                )
    except InputError as error:
        print(error, file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
