"""An LM3L fit as the dashboard and the command line ask for it, with its history."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lm3l.core.progress import stage
from lm3l.learners.block import join_blocks, with_same_spread
from lm3l.learners.lm3l.estimator import LM3L, Epoch
from lm3l.learners.registry import ClassicMap, classic_map
from lm3l.numerics.arrays import Flags, Floats, Integers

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
    free_learner: str | None = None  # A classic learner for a block of their own, or None for L0.

    def has_blocks(self, directions: Integers) -> bool:
        return self.free_learner is not None and not directions.all()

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


def train(
    X: Floats, y: Integers, directions: Integers, settings: Settings, gaps: Flags | None = None
) -> Training:
    stride = 1 + settings.epochs * X.shape[1] ** 2 // _RECORDED_NUMBERS
    series: list[tuple[float, float, bool]] = []
    maps: dict[int, Floats] = {}
    latest: dict[int, Floats] = {}

    def record(epoch: Epoch, best: Floats) -> None:
        nonlocal latest
        series.append((epoch.loss, epoch.eta, epoch.undone))
        latest = {epoch.number: epoch.components}
        if epoch.number % stride == 0:
            maps.update(latest)

    started = time.perf_counter()
    best, best_epoch, notices = _fit(X, y, directions, settings, gaps, record)
    seconds = time.perf_counter() - started
    in_order = dict(sorted((maps | latest | {best_epoch: best}).items()))
    losses, rates, undone = zip(*series, strict=True)
    return Training(losses, rates, undone, in_order, best_epoch, notices, seconds)


def best_maps_by(
    stops: Sequence[int],
    X: Floats,
    y: Integers,
    directions: Integers,
    settings: Settings,
    gaps: Flags | None = None,
) -> list[Floats]:
    """From one fit, the map that a fit with each number of epochs would return."""
    if np.ptp(y) == 0:  # A training fold may hold a single class, which teaches nothing.
        return [np.eye(X.shape[1])] * len(stops)
    found: dict[int, Floats] = {}

    def record(epoch: Epoch, best: Floats) -> None:
        found.update({stop: best for stop in stops if epoch.number <= stop})

    found[settings.epochs] = _fit(X, y, directions, settings, gaps, record)[0]
    return [found[stop] for stop in stops]


def learn_map(
    X: Floats, y: Integers, directions: Integers, settings: Settings, gaps: Flags | None = None
) -> Floats:
    return best_maps_by([settings.epochs], X, y, directions, settings, gaps)[0]


def _fit(
    X: Floats,
    y: Integers,
    directions: Integers,
    settings: Settings,
    gaps: Flags | None,
    record: Callable[[Epoch, Floats], None],
) -> tuple[Floats, int, tuple[str, ...]]:
    """The best map, its epoch and the notices. `record` gets each epoch and the best map so far."""
    in_blocks = settings.has_blocks(directions)
    seen = directions != 0 if in_blocks else np.ones(len(directions), bool)
    free, share = ClassicMap(np.empty((0, 0)), ()), 0.3 * in_blocks
    if in_blocks and settings.free_learner:
        with stage(0, share, "learning the non-monotonic block"):
            free = classic_map(settings.free_learner, X[:, ~seen], y, settings.seed)
        free = replace(free, components=with_same_spread(free.components, X[:, ~seen]))

    def whole(block: Floats) -> Floats:
        return join_blocks(seen, block, free.components) if in_blocks else block

    def pass_on(epoch: Epoch) -> None:
        record(replace(epoch, components=whole(epoch.components)), whole(learner.components_))

    learner = settings.learner(directions[seen]).set_params(callback=pass_on)
    with stage(share, 1):
        learner._fit_quietly(
            X[:, seen] if in_blocks else X,
            y,
            gaps=None if gaps is None else gaps[:, seen],
            reuse=True,
        )
    return whole(learner.components_), learner.best_epoch_, (*learner.notices_, *free.notices)
