"""What each lesson finds in a scene, and the sentence that it leads with."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lm3l.classifiers.registry import CLASSIFIERS
from lm3l.core.text import counted
from lm3l.fitting.training import Training
from lm3l.numerics.arrays import Floats, Integers
from lm3l.order.fate import Fate
from lm3l.order.order import Order
from lm3l.playground import maps
from lm3l.playground.maps import IDENTITY, Mapped, mapped_by
from lm3l.playground.points import Points
from lm3l.playground.regions import Regions, regions_under
from lm3l.playground.scene import Scene
from lm3l.playground.triplets import Anchor, anchor_at
from lm3l.present.wording import percent

_SETTLED_SHARE = 0.25  # Of an average epoch's gain, which the last epoch must fall below.
_WILD_RISE = 0.25  # Of the whole fall in the loss.

_FALSE_GAIN = "NMI has fallen, but it now measures an order that the data never had."
_HALF_PLANE = (
    "With one monotone feature the cone is a half plane and cannot close: LM3L never mixes a "
    "non-monotonic feature into a monotone one."
)
_NO_MARGIN = "With no margin, the easiest way to lower the loss is to shrink the whole plane."
_OVER_THE_ORIGINAL = (
    "Both predictions are drawn over the original features. The table counts pairs of points, "
    "before and after LM3L's map."
)


@dataclass(frozen=True, eq=False)
class Outcome:
    points: Points
    mapped: Mapped
    control: Fate
    headline: str
    notices: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class PairsOutcome(Outcome):
    row: int
    clashes: tuple[Integers, Integers]  # The row's, before and after the map.


@dataclass(frozen=True, eq=False)
class RotationOutcome(Outcome):
    false_pairs: Integers


@dataclass(frozen=True, eq=False)
class ConeOutcome(Outcome):
    clashes: tuple[Integers, Integers]


@dataclass(frozen=True, eq=False)
class TripletOutcome(Outcome):
    anchor: Anchor
    triplet: int | None  # The one to draw the margin for.


@dataclass(frozen=True, eq=False)
class TrainingOutcome(Outcome):
    training: Training
    epochs: tuple[Mapped, ...]


@dataclass(frozen=True, eq=False)
class RegionsOutcome(Outcome):
    regions: tuple[Regions, Regions]


def work_out(points: Points, scene: Scene) -> Outcome:
    return _LESSONS[scene.lesson](points, scene)


def expected_seconds(points: Points, scene: Scene) -> float:
    """Only boosted trees take long: one model for each threshold, under each distance."""
    is_boosted = scene.lesson == "classify" and not CLASSIFIERS[scene.classifier].in_paper
    return 0.3 * (len(np.unique(points.y)) - 1) if is_boosted else 0.0


def cone_degrees(matrix: Floats, directions: Integers) -> float:
    start, end = maps.cone_angles(matrix, directions)
    return float(np.degrees(end - start))


def pace(training: Training) -> str:
    """Whether the learning rate was too slow, right or unstable, judged by the loss alone."""
    losses = np.array(training.losses)
    fall, rises = losses[0] - losses.min(), np.diff(losses)
    if undone := sum(training.undone):
        return f"**Unstable:** {counted(undone, 'epoch')} overshot and had to be undone."
    if fall == 0:
        return "**Nothing was learned:** no epoch lowered the loss."
    fell = percent(fall / losses[0])
    if rises.max() > _WILD_RISE * fall:
        return f"**Unstable:** the loss jumps up and down, and at best it fell by {fell}."
    if -rises[-1] > _SETTLED_SHARE * fall / len(rises):
        return f"**Too slow:** the loss fell by {fell}, and is still falling at the last epoch."
    return f"**About right:** the loss fell by {fell} and settled."


def _learned(points: Points, scene: Scene) -> tuple[Training, Mapped]:
    training = maps.fit(points, scene.settings)
    return training, mapped_by(points, training.maps[training.best_epoch])


def _clashes(points: Points, mapped: Mapped) -> tuple[Integers, Integers]:
    before, after = (Order.of(X, points.directions) for X in (points.X, mapped.X))
    return before.list_clashes(points.y), after.list_clashes(points.y)


def _pairs(points: Points, scene: Scene) -> Outcome:
    training, mapped = _learned(points, scene)
    row = points.chosen(scene.point)
    order = Order.of(points.X, points.directions).matrix()
    before, after = (pairs[(pairs == row).any(axis=1)] for pairs in _clashes(points, mapped))
    headline = (
        f"Point {row + 1} has {counted(int(order[:, row].sum()), 'point')} above it and "
        f"{order[row].sum()} below it. **It clashes with {len(before) or 'none'} of them.**"
    )
    control = maps.control_fate(points)
    return PairsOutcome(points, mapped, control, headline, training.notices, row, (before, after))


def _rotation(points: Points, scene: Scene) -> Outcome:
    mapped = mapped_by(points, maps.rotation(scene.angle))
    fate = mapped.fate
    headline = (
        f"A turn of {scene.angle}° makes **{counted(fate.new_pairs, 'false pair')}**, and keeps "
        f"{fate.consistent_kept + fate.clashes_kept:,} of the {fate.before.comparable:,} real ones."
    )
    notices = (_FALSE_GAIN,) if fate.new_pairs and fate.after.nmi < fate.before.nmi else ()
    control, false_pairs = maps.control_fate(points), maps.false_pairs(points, mapped)
    return RotationOutcome(points, mapped, control, headline, notices, false_pairs)


def _m_matrix(points: Points, scene: Scene) -> Outcome:
    B = np.array([[scene.b11, scene.b12], [scene.b21, scene.b22]])
    chosen = maps.m_matrix(scene.s, B, points.directions)
    mapped = mapped_by(points, chosen.matrix)
    fate, radius = mapped.fate, f"ρ(B) = {chosen.radius:.2f}"
    where = f"s is held just above {radius}" if chosen.at_limit else f"s = {scene.s:.2f}, {radius}"
    if fate.after.comparable == 0:
        result = "**NMI is 0 because nothing is left to compare.**"
    else:
        result = (
            f"The cone is {cone_degrees(chosen.matrix, points.directions):.0f}° wide, with "
            f"**{counted(fate.new_pairs, 'false pair')}**."
        )
    notices = () if points.directions.all() else (_HALF_PLANE,)
    control, clashes = maps.control_fate(points), _clashes(points, mapped)
    return ConeOutcome(points, mapped, control, f"{where}. {result}", notices, clashes)


def _triplets(points: Points, scene: Scene) -> Outcome:
    training, mapped = _learned(points, scene)
    anchor = anchor_at(points, points.chosen(scene.point), scene.settings)
    total, triplet = len(anchor.triplets), None
    if total:
        before, after = (anchor.losses(X) for X in (points.X, mapped.X))
        triplet = scene.triplet - 1 if scene.triplet <= total else 0
        headline = (
            f"**Active: {np.count_nonzero(before):,} of {counted(total, 'triplet')}**, with a loss "
            f"of {before.sum():.2f}. After the map: {np.count_nonzero(after):,}, with a loss of "
            f"{after.sum():.2f}."
        )
    else:
        headline = (
            f"Anchor {anchor.row + 1} has **no triplet**: it needs a neighbour of a more "
            "distant class. Raise K."
        )
    control = maps.control_fate(points)
    notices = training.notices + ((_NO_MARGIN,) if scene.margin == 0 else ())
    return TripletOutcome(points, mapped, control, headline, notices, anchor, triplet)


def _training(points: Points, scene: Scene) -> Outcome:
    training, mapped = _learned(points, scene)
    epochs = tuple(mapped_by(points, matrix) for matrix in training.maps.values())
    control, headline = maps.control_fate(points), pace(training)
    return TrainingOutcome(points, mapped, control, headline, training.notices, training, epochs)


def _classify(points: Points, scene: Scene) -> Outcome:
    training, mapped = _learned(points, scene)
    plain, learned = (
        regions_under(points, matrix, scene.classifier, scene.seed)
        for matrix in (IDENTITY, mapped.matrix)
    )
    headline = (
        f"**{counted(len(plain.breaks), 'order break')}** with the Euclidean distance, and "
        f"**{len(learned.breaks):,}** with the learned one."
    )
    control, notices = maps.control_fate(points), (*training.notices, _OVER_THE_ORIGINAL)
    return RegionsOutcome(points, mapped, control, headline, notices, (plain, learned))


_LESSONS: dict[str, Callable[[Points, Scene], Outcome]] = {
    "pairs": _pairs,
    "rotation": _rotation,
    "m-matrix": _m_matrix,
    "triplets": _triplets,
    "training": _training,
    "classify": _classify,
}
