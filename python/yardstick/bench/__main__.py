"""Measure the trainer's speed on this machine's GPU. Prints one JSON line for each measurement."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from yardstick.bench.gpu import measure_ceilings, measure_optimizers
from yardstick.bench.runs import CONTEXT, measure_baseline, measure_steady_speeds, measure_whole_runs
from yardstick.errors import InputError
from yardstick.info import default_device, describe_environment, has_bf16
from yardstick.plan import Json
from yardstick.records import to_json
from yardstick.workloads.pretraining.models.gpt import SIZES
from yardstick.workloads.pretraining.shards import GPT2_VOCAB, MAGIC, VERSION, check_shard


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="yardstick bench", description=__doc__, epilog="example: yardstick bench --shard train.bin"
    )
    add = parser.add_argument
    add("--baseline", type=Path, metavar="SCRIPT", help="also time this script, with gpt2_train.py's flags")
    add("--shard", type=Path, help="train on these tokens (default: random ones with a Zipf distribution)")
    add("--size", default="gpt-124m", choices=[size for size in SIZES if size != "gpt-tiny"])
    add("--sequences", type=int, default=3200, help="of 1,024 tokens, for a steady speed (default: 3200)")
    add("--only", choices=("training", "runs", "optimizers"), help="one part of the benchmark")
    return parser.parse_args()


def write_random_shard(path: Path) -> Path:
    tokens = (np.random.RandomState(0).zipf(1.1, 4_000_000) % 50257).astype("<u2")
    header = np.pad(np.array([MAGIC, VERSION, len(tokens)], dtype="<i4"), (0, 253))
    path.write_bytes(header.tobytes() + tokens.tobytes())
    return path


def measure(given: argparse.Namespace, folder: Path) -> Iterator[Json]:
    if not has_bf16(default_device()):
        raise InputError(
            "The benchmark needs a CUDA GPU with bf16 (Ampere or later), and torch sees none here."
        )
    if given.baseline and not given.baseline.is_file():
        raise InputError(f"{given.baseline} is not a file. Give --baseline the path of a Python script.")
    ceilings = measure_ceilings()
    torch.cuda.empty_cache()  # for the runs, which are other processes
    yield describe_environment(default_device(), ["flashoptim"]) | ceilings
    shard = given.shard or write_random_shard(folder / "tokens.bin")
    check_shard(shard, GPT2_VOCAB, CONTEXT)
    if given.only in (None, "training"):
        yield from measure_steady_speeds(given, shard, ceilings["flops"], folder)
        if given.baseline:
            yield from measure_baseline(given, shard, ceilings["flops"], folder)
    if given.only in (None, "runs"):
        yield from measure_whole_runs(given.size, shard, folder)
    if given.only in (None, "optimizers"):
        yield from measure_optimizers(given.size, ceilings["bytes_per_s"])


if __name__ == "__main__":
    try:
        with TemporaryDirectory() as folder:
            for row in measure(parse_arguments(), Path(folder)):
                rounded = {k: float(f"{v:.4g}") if isinstance(v, float) else v for k, v in row.items()}
                print(to_json(rounded), flush=True)
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
