"""A small CNN on Fashion-MNIST, in plain PyTorch, that logs to TensorBoard."""

import argparse
import gzip
import math
import os
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.utils.tensorboard import SummaryWriter

DEBIAN_FOLDER = "/usr/share/datasets/fashion-mnist"
PIXEL_MEAN, PIXEL_STD = 72.9, 90.0
WARMUP_SHARE = 0.05


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--logdir", required=True)
    parser.add_argument("--optimizer", choices=["adamw", "flash", "sgd"], default="adamw")
    parser.add_argument("--lr", type=float, default=1e-3)
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--batch-size", type=int, default=256)
    parser.add_argument(
        "--data",
        type=Path,
        default=os.environ.get("FASHION_MNIST", DEBIAN_FOLDER),
        help=f"the folder of *-ubyte.gz files (default: $FASHION_MNIST, else {DEBIAN_FOLDER})",
    )
    arguments = parser.parse_args()
    if not (arguments.data / "train-images-idx3-ubyte.gz").is_file():
        parser.error(f"no data in {arguments.data}. Install dataset-fashion-mnist, or set FASHION_MNIST.")
    if arguments.optimizer == "flash" and not torch.cuda.is_available():
        parser.error("flashoptim needs a CUDA GPU.")
    return arguments


def load(folder: Path, split: str, device: str) -> tuple[torch.Tensor, torch.Tensor]:
    """The images stay bytes, so that they take little of the GPU's memory."""

    def read(name: str, header_bytes: int) -> torch.Tensor:
        content = gzip.decompress((folder / f"{split}-{name}-ubyte.gz").read_bytes())
        return torch.tensor(np.frombuffer(content, np.uint8, offset=header_bytes), device=device)

    return read("images-idx3", 16).view(-1, 1, 28, 28), read("labels-idx1", 8).long()


def build_model() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(1, 32, 3, padding=1),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(32, 64, 3, padding=1),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(64 * 7 * 7, 128),
        nn.ReLU(),
        nn.Linear(128, 10),
    )


def build_optimizer(name: str, model: nn.Module, lr: float) -> torch.optim.Optimizer:
    if name == "sgd":
        return torch.optim.SGD(model.parameters(), lr, momentum=0.9, weight_decay=5e-4)
    if name == "adamw":
        return torch.optim.AdamW(model.parameters(), lr, weight_decay=0.01)

    import flashoptim

    # flashoptim 0.1.4 tunes the kernel that fills new states with zeros, for each tensor size. That takes
    # longer than this whole run, and no step uses the kernel.
    del flashoptim.optimizers._triton_quantize_kernel.configs[1:]
    flashoptim.cast_model(model, torch.bfloat16)
    return flashoptim.FlashAdamW(model.parameters(), lr, weight_decay=0.01)


def predict(model: nn.Module, images: torch.Tensor) -> torch.Tensor:
    """On a GPU, every optimizer's model computes in bfloat16."""
    with torch.autocast("cuda", torch.bfloat16, enabled=images.is_cuda):
        return model((images - PIXEL_MEAN) / PIXEL_STD).float()


def main() -> None:
    arguments = parse_arguments()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    images, labels = load(arguments.data, "train", device)
    test_images, test_labels = load(arguments.data, "t10k", device)

    # A seed gives every optimizer the same first weights and the same order of batches.
    torch.manual_seed(arguments.seed)
    torch.backends.cudnn.deterministic = True
    model = build_model().to(device)
    optimizer = build_optimizer(arguments.optimizer, model, arguments.lr)
    shuffler = torch.Generator().manual_seed(arguments.seed)

    batches = len(images) // arguments.batch_size
    steps = arguments.epochs * batches
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer,
        lambda step: min((step + 1) / (WARMUP_SHARE * steps), (1 + math.cos(math.pi * step / steps)) / 2),
    )

    with SummaryWriter(arguments.logdir) as writer:
        for epoch in range(1, arguments.epochs + 1):
            order = torch.randperm(len(images), generator=shuffler).to(device)
            total_loss = torch.zeros((), device=device)
            for batch in order.split(arguments.batch_size)[:batches]:
                loss = nn.functional.cross_entropy(predict(model, images[batch]), labels[batch])
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                schedule.step()
                total_loss += loss.detach()

            with torch.no_grad():
                logits = torch.cat([predict(model, part) for part in test_images.split(arguments.batch_size)])
            accuracy = (logits.argmax(1) == test_labels).sum().item() / len(test_labels)
            step = epoch * batches
            writer.add_scalar("train/loss", total_loss / batches, step)
            writer.add_scalar("val/loss", nn.functional.cross_entropy(logits, test_labels), step)
            writer.add_scalar("val/acc", accuracy, step)
            writer.flush()
            print(f"epoch {epoch}: validation accuracy {accuracy:.4f}", flush=True)


if __name__ == "__main__":
    main()
