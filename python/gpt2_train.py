"""Train one arm of GPT-2 on one seed, and write OUT.csv, OUT.json and a SUMMARY line."""

import argparse
import json
import sys
from pathlib import Path

from yardstick.errors import InputError
from yardstick.info import default_device
from yardstick.optim.arms import ARMS
from yardstick.plan import Recipe, Run
from yardstick.records import replacing, to_json
from yardstick.train.loop import Controls, train
from yardstick.train.trainer import Trainer
from yardstick.workloads.pretraining.models.gpt import SIZES
from yardstick.workloads.pretraining.shards import GPT2_VOCAB, check_shard, open_shard
from yardstick.workloads.pretraining.workload import Pretraining

SUMMARY_KEYS = (
    *("arm", "size", "n_params", "init_seed", "steps", "tokens", "final_loss", "val_loss", "diverged"),
    *("peak_bytes", "elapsed_s", "batch", "ctx", "lr", "torch"),
)


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--arm", required=True, choices=list(ARMS))
    add("--size", default="gpt-124m", choices=list(SIZES), help="the model")
    add("--init-seed", type=int, default=0, help="seeds the initial weights")
    add("--data-seed", type=int, default=1234, help="seeds the order of the batches")
    add("--train-shard", type=Path, required=True)
    add("--val-shard", type=Path, required=True)
    add("--batch", type=positive, default=8, help="sequences in a step")
    add("--ctx", type=positive, default=1024, help="tokens in a sequence")
    add("--lr", type=float, default=6e-4, help="the learning rate after the warm-up")
    add("--warmup", type=int, default=300, help="steps of linear warm-up")
    add("--max-steps", type=positive, default=100000, help="the step limit")
    add("--time-budget-s", type=float, required=True, help="the time limit, compilation included")
    add("--compile", type=int, default=1, help="0 for eager autograd on CUDA")
    add("--clip", type=float, default=1.0, help="the largest gradient norm; 0 for no clipping")
    add("--out", required=True, help="the output files' path, without a suffix")
    return parser.parse_args()


def run_arm(given: argparse.Namespace) -> None:
    for path in (given.train_shard, given.val_shard):
        check_shard(path, GPT2_VOCAB, given.ctx)
    tokens, val = open_shard(given.train_shard), open_shard(given.val_shard)
    vocab = (int(max(tokens.max(), val.max())) // 128 + 1) * 128
    recipe = Recipe(
        *(given.max_steps, given.batch, given.ctx, given.lr, given.warmup),
        clip=given.clip,
        sampling="random",
        compile=bool(given.compile),
    )
    seeds = (given.init_seed, given.data_seed)
    run = Run(given.arm, given.size, ARMS[given.arm], recipe, *seeds, time_budget_s=given.time_budget_s)
    Path(given.out).parent.mkdir(parents=True, exist_ok=True)
    controls = Controls(csv=Path(f"{given.out}.csv"))
    record = train(Trainer(default_device()), run, Pretraining([tokens], val, vocab), controls)
    assert record is not None
    for note in record["notes"]:
        print(note, file=sys.stderr)
    record |= vars(given) | {"torch": record["environment"]["torch"]}
    record |= {"val_loss": record["evals"][-1]["loss"], "diverged": record["stop_reason"] == "diverged"}
    summary = to_json({key: record[key] for key in SUMMARY_KEYS})
    with replacing(Path(f"{given.out}.json")) as file:
        file.write(json.dumps(json.loads(summary), indent=2).encode())
    print("SUMMARY " + summary, flush=True)


if __name__ == "__main__":
    try:
        run_arm(parse_arguments())
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
