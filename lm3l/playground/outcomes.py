"""What a lesson finds in a scene."""

from dataclasses import dataclass

from lm3l._numerics.arrays import Integers
from lm3l.fitting.training import Training
from lm3l.order.fate import Fate
from lm3l.order.order import Order
from lm3l.playground import maps
from lm3l.playground.maps import Mapped, mapped_by
from lm3l.playground.points import Points
from lm3l.playground.scene import Scene


@dataclass(frozen=True, eq=False)
class Outcome:
    points: Points
    mapped: Mapped
    control: Fate
    headline: str
    notices: tuple[str, ...]


def learned_map(points: Points, scene: Scene) -> tuple[Training, Mapped]:
    training = maps.fit(points, scene.settings)
    return training, mapped_by(points, training.maps[training.best_epoch])


def both_clashes(points: Points, mapped: Mapped) -> tuple[Integers, Integers]:
    before, after = (Order.of(X, points.directions) for X in (points.X, mapped.X))
    return before.list_clashes(points.y), after.list_clashes(points.y)
