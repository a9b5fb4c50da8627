"""An LM3L fit as the dashboard and the command line ask for it, with its history."""

import time
from dataclasses import dataclass

import numpy as np

from lm3l.learners.lm3l import LM3L, Epoch
from lm3l.numerics.arrays import Floats, Integers

_RECORDED_NUMBERS = 200_000


@dataclass(frozen=True)
class Settings:
    """The defaults are the paper's."""

    eta0: float = 1e-6
    margin: float = 0.1
    n_neighbors: int = 50
    epochs: int = 300
    seed: int = 0
    solver: str = "sgd"
    keep: float | None = None

    def learner(self, directions: Integers) -> LM3L:
        return LM3L(
            directions,
            eta0=self.eta0,
            margin=self.margin,
            n_neighbors=self.n_neighbors,
            max_iter=self.epochs,
            solver=self.solver,
            keep=self.keep,
            random_state=self.seed,
        )


@dataclass(frozen=True, eq=False)
class Training:
    """The series have one entry for the start and one for each epoch."""

    losses: tuple[float, ...]
    rates: tuple[float, ...]
    undone: tuple[bool, ...]
    maps: dict[int, Floats]  # By epoch. Large maps are kept for some epochs only.
    best_epoch: int
    notices: tuple[str, ...]
    seconds: float

    @property
    def last_epoch(self) -> int:
        return len(self.losses) - 1


def train(X: Floats, y: Integers, directions: Integers, settings: Settings) -> Training:
    stride = 1 + settings.epochs * X.shape[1] ** 2 // _RECORDED_NUMBERS
    series: list[tuple[float, float, bool]] = []
    maps: dict[int, Floats] = {}
    latest: dict[int, Floats] = {}

    def record(epoch: Epoch) -> None:
        nonlocal latest
        series.append((epoch.loss, epoch.eta, epoch.undone))
        latest = {epoch.number: epoch.components}
        if epoch.number % stride == 0:
            maps.update(latest)

    started = time.perf_counter()
    learner = settings.learner(directions).set_params(callback=record)._fit_quietly(X, y)
    seconds = time.perf_counter() - started
    maps |= latest | {learner.best_epoch_: learner.components_}
    losses, rates, undone = zip(*series, strict=True)
    in_order = dict(sorted(maps.items()))
    notices = tuple(learner.notices_)
    return Training(losses, rates, undone, in_order, learner.best_epoch_, notices, seconds)


def learn_map(X: Floats, y: Integers, directions: Integers, settings: Settings) -> Floats:
    """The best map alone. A training fold may hold a single class, which teaches nothing."""
    if np.ptp(y) == 0:
        return np.eye(X.shape[1])
    return settings.learner(directions)._fit_quietly(X, y).components_
