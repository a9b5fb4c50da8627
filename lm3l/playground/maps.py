"""Maps of the plane, their cones, and what they do to the pairs."""

from dataclasses import dataclass

import numpy as np

from lm3l._numerics.arrays import Floats, Integers, apply_map
from lm3l.learners.settings import Settings
from lm3l.model.training import Training, train
from lm3l.order.fate import Fate, control_map, trace_pairs
from lm3l.order.order import Order
from lm3l.playground.points import Points
from lm3l.playground.scene import Scene
from lm3l.present import wording

LEAST_GAP = 1e-6  # Between s and ρ(B), where the map would be singular.
IDENTITY = np.eye(2)
FALSE_PAIRS = "False pairs"
MEANINGS = wording.MEANINGS | {
    FALSE_PAIRS: "Comparable after the map, but not before, or not that way round."
}


@dataclass(frozen=True, eq=False)
class Mapped:
    matrix: Floats
    X: Floats
    fate: Fate


@dataclass(frozen=True, eq=False)
class MMatrix:
    matrix: Floats
    radius: float  # ρ(B), over the monotone features.
    at_limit: bool  # s was raised to just above ρ(B).


def mapped_by(points: Points, matrix: Floats) -> Mapped:
    X = apply_map(points.X, matrix)
    return Mapped(matrix, X, trace_pairs(points.X, X, points.y, points.directions, points.counts))


def control_fate(points: Points) -> Fate:
    return mapped_by(points, control_map(points.directions)).fate


def fit(points: Points, settings: Settings) -> Training:
    if np.ptp(points.y) == 0:  # Relabelling or sampling can leave one class, which LM3L refuses.
        notice = "Nothing was learned: every point has the same class."
        return Training((0.0,), (settings.eta0,), (False,), {0: IDENTITY}, 0, (notice,), 0.0)
    return train(points.X, points.y, points.directions, settings)


def rotation(degrees: float) -> Floats:
    # Rounded, because a cosine of 6e-17 at 90° would break ties.
    cos, sin = np.round([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))], 15)
    return np.array([[cos, -sin], [sin, cos]])


def m_matrix(s: float, B: Floats, directions: Integers) -> MMatrix:
    """sI - B under LM3L's rules: s exceeds ρ(B), and no free feature enters a monotone one."""
    monotone = directions != 0
    allowed = np.where(np.outer(monotone, ~monotone), 0.0, B)
    radius = float(np.abs(np.linalg.eigvals(allowed[np.ix_(monotone, monotone)])).max())
    least = radius + LEAST_GAP
    return MMatrix(max(s, least) * IDENTITY - allowed, radius, s < least)


def cone_angles(matrix: Floats, directions: Integers) -> tuple[float, float]:
    """The edges of {δ : the monotone part of Lδ is at least 0}, anticlockwise in radians.

    Each monotone row allows the half turn around itself. L must not mirror the plane.
    """
    rows = matrix[directions != 0]
    first = np.arctan2(rows[0, 1], rows[0, 0])
    between = np.arctan2(abs(np.linalg.det(rows)), rows[0] @ rows[1]) if len(rows) == 2 else 0.0
    return float(first + between - np.pi / 2), float(first + np.pi / 2)


def false_pairs(points: Points, mapped: Mapped) -> Integers:
    """List the pairs that the map invents, each as (higher point, lower point)."""
    before, after = (Order.of(X, points.directions).matrix() for X in (points.X, mapped.X))
    return np.argwhere(after & ~before)


@dataclass(frozen=True, eq=False)
class Outcome:
    points: Points
    mapped: Mapped
    control: Fate
    headline: str
    notices: tuple[str, ...]


def learned_map(points: Points, scene: Scene) -> tuple[Training, Mapped]:
    training = fit(points, scene.settings)
    return training, mapped_by(points, training.maps[training.best_epoch])


def both_clashes(points: Points, mapped: Mapped) -> tuple[Integers, Integers]:
    before, after = (Order.of(X, points.directions) for X in (points.X, mapped.X))
    return before.list_clashes(points.y), after.list_clashes(points.y)


def counts_after(fate: Fate) -> dict[str, str]:
    return wording.count_texts(fate.after) | {
        wording.KEPT: wording.percent(fate.kept_share),
        FALSE_PAIRS: f"{fate.new_pairs:,}",
    }


def counts_before(fate: Fate) -> dict[str, str]:
    counts = fate.before
    return counts_after(Fate(counts, counts, counts.consistent, counts.clashing))
