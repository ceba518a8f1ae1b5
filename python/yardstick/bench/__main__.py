"""Measure the trainer's speed on this machine's GPU. Prints one JSON line for each measurement."""

import argparse
import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from yardstick.bench.gpu import measure_ceilings, measure_optimizers
from yardstick.bench.runs import OPTIMIZERS, measure_runs
from yardstick.bench.training import flops_per_token, measure_baseline, measure_trainer
from yardstick.errors import InputError
from yardstick.info import default_device, describe_environment, has_bf16
from yardstick.plan import Json, Recipe
from yardstick.records import to_json
from yardstick.supervise.child import child_environment
from yardstick.train.trainer import release_gpu
from yardstick.workloads.pretraining.models.gpt import SIZES
from yardstick.workloads.pretraining.shards import GPT2_VOCAB, MAGIC, VERSION, check_shard, open_shard
from yardstick.workloads.pretraining.workload import Pretraining

CONTEXT = 1024
# Arm, model (None for `--size`), batch, context and modes.
CASES = (
    ("flash", None, 8, CONTEXT, ("deterministic", "free", "baseline")),
    ("ref", None, 8, CONTEXT, ("deterministic", "free", "baseline")),
    ("flash", None, 64, CONTEXT, ("deterministic", "free")),
    ("muon", None, 8, CONTEXT, ("deterministic",)),
    ("flash", "gpt-30m", 256, 128, ("deterministic",)),
    ("flash", "llama-124m", 8, CONTEXT, ("deterministic",)),
)
PARTS = ("training", "runs", "optimizers")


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
    add(
        "--sequences",
        type=int,
        default=3200,
        help="how many of 1,024 tokens a steady speed is measured on (default: 3200)",
    )
    add("--only", choices=PARTS, help="one part of the benchmark")
    return parser.parse_args()


def write_random_shard(path: Path) -> Path:
    tokens = (np.random.RandomState(0).zipf(1.1, 4_000_000) % 50257).astype("<u2")
    header = np.pad(np.array([MAGIC, VERSION, len(tokens)], dtype="<i4"), (0, 253))
    path.write_bytes(header.tobytes() + tokens.tobytes())
    return path


def measure_training(given: argparse.Namespace, shard: Path, flops: float, folder: Path) -> Iterator[Json]:
    corpus = Pretraining([open_shard(shard)], open_shard(shard), GPT2_VOCAB)
    for arm, own_size, batch, context, modes in CASES:
        size, steps = own_size or given.size, max(given.sequences * CONTEXT // (batch * context), 8)
        for mode in modes:
            recipe = Recipe(steps, batch, context, 6e-4, 300, deterministic=mode != "free")
            recipe = replace(recipe, eval_batches=240 * CONTEXT // recipe.step_tokens)
            try:
                if mode != "baseline":
                    result = measure_trainer(arm, size, recipe, corpus, folder)
                elif given.baseline:
                    result = measure_baseline(given.baseline, arm, size, recipe, shard, folder)
                else:
                    continue
                result["share_of_matrix_rate"] = (
                    result["tokens_per_s"] * flops_per_token(size, context) / flops
                )
            except torch.OutOfMemoryError:
                result = {"failed": "this GPU has too little memory for the batch"}
            release_gpu()
            yield {"arm": arm, "size": size, "batch": batch, "context": context, "mode": mode, **result}


def compare_runs(size: str, shard: Path, folder: Path) -> Iterator[Json]:
    reference_s = None
    for arm in OPTIMIZERS:
        result = measure_runs(arm, size, shard, folder)
        reference_s = result.get("five_seeds_s") if arm == "ref" else reference_s
        if reference_s and "five_seeds_s" in result:
            result["times_ref"] = result["five_seeds_s"] / reference_s
        yield {"whole_runs": arm, **result}


def measure(given: argparse.Namespace, folder: Path) -> Iterator[Json]:
    if not has_bf16(default_device()):
        raise InputError(
            "The benchmark needs a CUDA GPU with bf16 (Ampere or later), and torch sees none here."
        )
    if given.baseline and not given.baseline.is_file():
        raise InputError(f"{given.baseline} is not a file. Give --baseline the path of a Python script.")
    ceilings = measure_ceilings()
    yield describe_environment(default_device(), ["flashoptim"]) | ceilings
    shard = given.shard or write_random_shard(folder / "tokens.bin")
    check_shard(shard, GPT2_VOCAB, CONTEXT)
    if given.only in (None, "training"):
        yield from measure_training(given, shard, ceilings["flops"], folder)
    if given.only in (None, "runs"):
        yield from compare_runs(given.size, shard, folder)
    if given.only in (None, "optimizers"):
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
