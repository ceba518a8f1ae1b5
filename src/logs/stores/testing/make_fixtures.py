"""Makes the archives beside this file with the trackers' own writers.

    unshare --map-root-user --uts --net python make_fixtures.py WRITER...

The namespaces give the writers a neutral host name and no network. Each writer needs only its own package:
torch 2.13.0, tensorboardX 2.6.5, tensorflow-cpu 2.22.0 (each with tensorboard 2.22.0), transformers 5.17.0,
wandb 0.32.0, mlflow 3.18.2, trackio 0.47.0.
"""

import math
import os
import shutil
import socket
import sqlite3
import sys
import tarfile
import tempfile
import time
from pathlib import Path

STEPS = (10, 20, 30)


def loss(seed: int, step: int) -> float:
    """Exact in float16, so that tests can compare with equality."""
    return 4 + seed / 4 - step / 16


def pytorch() -> None:
    import torch
    from torch.utils.tensorboard import SummaryWriter

    for seed in (0, 1):
        with SummaryWriter(f"runs/adamw_{seed}") as writer:
            writer.add_histogram("weights", torch.arange(4.0), 10)
            writer.add_text("remark", "not a number", 10)
            for step in STEPS:
                writer.add_scalar("val/loss", loss(seed, step), step)
                writer.add_scalar("double", 0.1 * step, step, new_style=True, double_precision=True)
                writer.add_scalars("top1/acc", {"train": step / 32, "val": step / 64}, step)
            writer.add_hparams({"seed": seed, "optimizer": "adamw", "amp": False}, {"hparam/best": 0.0})

    for purge_step, steps, seed in ((None, (0, 10, 20, 30), 0), (20, (20, 30, 40), 1)):
        with SummaryWriter("purged", purge_step=purge_step) as writer:
            for step in steps:
                writer.add_scalar("loss", math.nan if step == 40 else loss(seed, step), step)


def tensorboardx() -> None:
    from tensorboardX import SummaryWriter

    with SummaryWriter("run") as writer:
        for step in STEPS:
            writer.add_scalar("lr", 0.5, step)
            writer.add_scalars("data/loss", {"train": loss(0, step), "val": loss(1, step)}, step)
        writer.add_hparams({"seed": 7}, {"hparam/best": 0.5})


def keras() -> None:
    import numpy as np
    import tensorflow as tf
    from tensorboard.plugins.hparams import api as hp

    # With a learning rate of 0 the model stays at zero, and the mean squared error is the target's square.
    model = tf.keras.Sequential([tf.keras.layers.Dense(1, kernel_initializer="zeros")])
    model.compile(tf.keras.optimizers.SGD(0.0), "mse")
    x = np.ones((4, 1))
    callbacks = [
        tf.keras.callbacks.TensorBoard("fit", write_graph=False),
        hp.KerasCallback("fit", {"seed": 3}),
    ]
    model.fit(x, 2 * x, validation_data=(x, 3 * x), epochs=3, callbacks=callbacks, verbose=0)

    with tf.summary.create_file_writer("tensors").as_default():
        for dtype in ("float16", "bfloat16", "float32", "float64", "int32", "int64"):
            metadata = tf.compat.v1.SummaryMetadata(plugin_data={"plugin_name": "scalars"})
            for step, value in enumerate((-3, 0, 5)):
                tf.summary.write(dtype, tf.constant(value, dtype), step, metadata=metadata)
        tf.summary.histogram("weights", [1.0, 2.0], 0)
        tf.summary.flush()


def transformers() -> None:
    import torch
    from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

    os.environ["TENSORBOARD_LOGGING_DIR"] = "run"
    rows = [{"input_ids": row, "labels": row} for row in torch.arange(32).view(8, 4) % 8]
    config = GPT2Config(vocab_size=8, n_positions=4, n_embd=4, n_layer=1, n_head=1)
    arguments = TrainingArguments(
        "run",
        seed=5,
        max_steps=4,
        logging_steps=2,
        eval_strategy="steps",
        save_strategy="no",
        report_to="tensorboard",
    )
    trainer = Trainer(GPT2LMHeadModel(config), arguments, train_dataset=rows, eval_dataset=rows)
    trainer.train()
    trainer.save_state()


def wandb() -> None:
    import wandb

    os.environ["WANDB_ERROR_REPORTING"] = "false"
    settings = wandb.Settings(
        mode="offline",
        console="off",
        disable_git=True,
        disable_code=True,
        x_disable_meta=True,
        x_disable_stats=True,
        x_disable_machine_info=True,
        x_save_requirements=False,
    )
    for seed in (0, 1):
        config = {"optimizer": {"name": "adamw", "lr": 0.5}}
        with wandb.init(id=f"id{seed}", name=f"adamw-{seed}", config=config, settings=settings) as run:
            run.config.update({"seed": seed})
            # As transformers' callback does.
            run.define_metric("train/global_step")
            run.define_metric("*", step_metric="train/global_step", step_sync=True)
            for step in STEPS:
                run.log({"train/loss": loss(seed, step), "train/global_step": step})
                run.log({"eval/loss": loss(seed + 1, step)})

    with wandb.init(id="nested", settings=settings) as run:
        for step in STEPS:
            run.log({"val": {"loss": loss(0, step)}, "remark": "x" * 40_000}, step=step)
            run.log(
                {"weights": wandb.Histogram([1, 2]), "odd": (math.nan, math.inf, 0)[step // 10 - 1]},
                step=step,
            )

    for seed, steps in ((0, (10, 20, 30)), (1, (30, 40))):
        time.sleep(1.1)  # The folder's name is the time in seconds.
        with wandb.init(id="resumed", name="resumed", resume="allow", settings=settings) as run:
            for step in steps:
                run.log({"loss": loss(seed, step)}, step=step)
    for log in Path().rglob("*.log"):
        log.unlink()


def mlflow() -> None:
    os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", MLFLOW_ALLOW_FILE_STORE="true")
    from mlflow.entities import Metric, Param
    from mlflow.store.tracking.file_store import FileStore
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    artifacts = "mlflow-artifacts:/"
    for store in (FileStore("mlruns", artifacts), SqlAlchemyStore("sqlite:///mlflow.db", artifacts)):
        kept, dropped = store.create_experiment("kept"), store.create_experiment("dropped")
        for seed, experiment in enumerate((kept, kept, kept, dropped)):
            run = store.create_run(experiment, "someone", seed, [], f"adamw: {seed}").info.run_id
            store.log_param(run, Param("seed", str(seed)))
            store.log_param(run, Param("optimizer/name", "adamw"))
            for step, odd in zip(STEPS, (math.nan, math.inf, -math.inf), strict=True):
                now = int(time.time() * 1000)
                store.log_metric(run, Metric("val/loss", loss(seed, step), now, step))
                store.log_metric(run, Metric("odd", odd, now, step))
            if seed == 2:
                store.delete_run(run)
        store.delete_experiment(dropped)


def trackio() -> None:
    os.environ.update(TRACKIO_DIR="live", TRACKIO_RECORD_PROVENANCE="0", TRACKIO_CAPTURE_CONSOLE="0")
    os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1")
    import trackio

    reader = None
    for seed in (0, 1):
        config = {"seed": seed, "optimizer": {"name": "adamw"}}
        trackio.init("project", name=f"adamw-{seed}", config=config, auto_log_gpu=False, auto_log_cpu=False)
        for step, odd in zip(STEPS, (math.nan, math.inf, 0), strict=True):
            trackio.log({"val/loss": loss(seed, step), "odd": odd, "remark": "text"}, step=step)
        trackio.finish()
        if reader is None:
            # An open reader, such as the dashboard, keeps the next run's rows in the write-ahead log.
            reader = sqlite3.connect("live/project.db")
            reader.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            reader.execute("BEGIN")
            reader.execute("SELECT count(*) FROM metrics").fetchone()
    for name in ("project.db", "project.db-wal"):
        shutil.copy(f"live/{name}", name)
    shutil.rmtree("live")


def pack(folder: str, archive: Path, private: list[str]) -> None:
    with tarfile.open(archive, "w:gz") as tar:
        for file in sorted(Path(folder).rglob("*")):
            if file.is_file() and not file.is_symlink():
                name = str(file.relative_to(folder))
                if leaks := [word for word in private if word.encode() in name.encode() + file.read_bytes()]:
                    raise SystemExit(f"{name} holds {leaks}")
                entry = tarfile.TarInfo(name)
                entry.size = file.stat().st_size
                with file.open("rb") as content:
                    tar.addfile(entry, content)


if __name__ == "__main__":
    here = Path(__file__).resolve().parent
    host = socket.gethostname()
    socket.sethostname("node")
    for writer in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            globals()[writer]()
            pack(folder, here / f"{writer}.tar.gz", [folder, sys.prefix, str(here), str(Path.home()), host])
