"""The divergence rule; `src/stats/divergence.ts` applies the same one to imported logs."""

import math
from collections import deque
from statistics import median

WINDOW = 21
PATIENCE = 100


class DivergenceWatch:
    """A run has diverged when its loss is not finite, or stays far above its own best."""

    def __init__(self) -> None:
        self.recent: deque[float] = deque(maxlen=WINDOW)
        self.step = -1
        self.best = math.inf
        self.above_since: int | None = None
        self.onset: int | None = None  # set during an excursion: if the run ends now, it has diverged
        self.certain = False

    def see(self, loss: float) -> None:
        self.step += 1
        if self.certain:
            return
        if not math.isfinite(loss):
            self.onset, self.certain = self.step if self.onset is None else self.onset, True
            return
        self.recent.append(loss)
        smoothed = median(self.recent)
        self.best = min(self.best, smoothed)
        threshold = max(1.5 * self.best, self.best + 1)
        if smoothed <= threshold:
            self.above_since = self.onset = None
        elif self.above_since is None:
            first = next(index for index, value in enumerate(self.recent) if value > threshold)
            self.above_since, self.onset = self.step, self.step - len(self.recent) + 1 + first
        else:
            self.certain = self.step - self.above_since >= PATIENCE
