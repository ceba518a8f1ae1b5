"""A straight line fitted to noisy points: all that a new workload takes in Python."""

from dataclasses import dataclass

import torch

from yardstick.train.engine import Engine
from yardstick.train.workload import VALIDATION_SEED, Workload


def points(slope, seed, *shape):
    x, noise = torch.randn(2, *shape, generator=torch.Generator().manual_seed(seed))
    return torch.stack([x, slope * x + noise / 10], dim=-1)


class SquaredError(Engine):
    def loss_sum(self, forward, batch):
        return (forward(batch[:, :1]) - batch[:, 1:]).square().sum()

    def count(self, batch):
        return len(batch)


@dataclass
class Points:
    run: object
    step: int

    def take(self, steps):
        slope, recipe = self.run.options["slope"], self.run.recipe
        seeds = [self.run.data_seed * recipe.steps + self.step + later for later in range(steps)]
        self.step += steps
        return torch.stack([points(slope, seed, recipe.accumulate, recipe.batch) for seed in seeds])


class Toy(Workload):
    @classmethod
    def open(cls, plan, task):
        return cls()

    def build_model(self, run):
        torch.manual_seed(run.init_seed)
        return torch.nn.Linear(1, 1)

    def build_engine(self, model, run, eager_because):
        return SquaredError(model, run.recipe), []

    def batches(self, run, start):
        return Points(run, start)

    def validation_rows(self, run):
        return points(run.options["slope"], VALIDATION_SEED, 64)

    def evaluate(self, engine, run, rows):
        error = engine.model(rows[:, :1]) - rows[:, 1:]
        return {"loss": engine.evaluate(rows), "mae": error.abs().mean().item()}
