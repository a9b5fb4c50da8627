"""One anchor's triplets, and the margin."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lm3l._numerics.arrays import Floats
from lm3l.core.text import counted
from lm3l.playground import maps, marks
from lm3l.playground.lesson import Lesson
from lm3l.playground.outcomes import Outcome, learned_map
from lm3l.playground.pictures import AFTER_LEARNING, Key, Picture, sides, some_pairs
from lm3l.playground.plane import Look, Window, note
from lm3l.playground.points import Points
from lm3l.playground.scene import Scene
from lm3l.playground.triplets import Anchor, anchor_at
from lm3l.plotting.style import AFTER, CLASH, faded

_MEMBERS = ("similar class", "distant class")
_NO_MARGIN = "With no margin, the easiest way to lower the loss is to shrink the whole plane."


@dataclass(frozen=True, eq=False)
class TripletOutcome(Outcome):
    anchor: Anchor
    triplet: int | None  # The one to draw the margin for.


def _work_out(points: Points, scene: Scene) -> TripletOutcome:
    training, mapped = learned_map(points, scene)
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


def _tags(ends: Floats, centre: Floats, reach: float, look: Look) -> list[dict[str, Any]]:
    """Name a triplet's two neighbours from the corners, which the ring leaves empty."""
    sides = np.where(ends[:, 0] < centre[0], -1, 1)
    levels = (1, -1) if ends[0, 1] > ends[1, 1] else (-1, 1)
    tags = []
    for text, end, side, level in zip(_MEMBERS, ends, sides, levels, strict=True):
        x, y = (centre + reach * np.array([0.72 * side, 1.06 * level])).tolist()
        arrow = {"showarrow": True, "ax": x, "ay": y, "axref": "x", "ayref": "y", "standoff": 7}
        white = f'<span style="color: white">{text}</span>'
        style = {"bgcolor": AFTER, "arrowcolor": AFTER, "arrowwidth": 1.5, "arrowhead": 2}
        tags.append(note(white, end, look, **arrow, **style))
    return tags


def _draw(outcome: TripletOutcome, look: Look) -> Picture:
    anchor, triplet = outcome.anchor, outcome.triplet
    figures = []
    for side in sides(outcome, look):
        X, losses = side.X, anchor.losses(side.X)
        centre, neighbours = X[anchor.row], X[anchor.neighbours]
        reach = float(np.abs(neighbours - centre).max())
        under = [marks.lines(X[some_pairs(anchor.triplets[losses > 0])], faded(CLASH, 0.3), 1)]
        notes, title = [], side.title(AFTER_LEARNING)
        if triplet is not None:
            inner, outer = anchor.ring(X, triplet)
            reach = max(reach, outer)
            ring = np.vstack([marks.arc(centre, outer), marks.arc(centre, inner)[::-1]])
            ends = X[anchor.triplets[triplet]]
            under += [
                marks.area(ring, AFTER, 0.18),
                marks.trace(marks.arc(centre, outer), "lines", line={"color": AFTER, "width": 2}),
                marks.lines(np.stack([[centre, end] for end in ends]), AFTER, 3),
            ]
            notes = _tags(ends, centre, reach, look)
            state = f"adds {losses[triplet]:.3f}" if losses[triplet] else "is not active"
            title += f": triplet {triplet + 1} {state}"
        under.append(marks.halo(centre, 2 * look.dot(outcome.points), AFTER))
        window = Window(centre, 2.3 * reach or 1.0)
        bright = np.append(anchor.neighbours, anchor.row)
        figures.append(side.figure(title, under, window, notes, bright))
    keys = (
        Key("ring", AFTER, "Anchor, with its K neighbours bright"),
        Key("area", AFTER, "Margin λ"),
        Key("line", CLASH, "Neighbours in an active triplet"),
    )
    return Picture(tuple(figures), keys)


LESSON = Lesson(
    "The triplet loss",
    "A **triplet** is an anchor and two of its K neighbours: one of a class similar to the "
    "anchor's, and one of a more distant class. The distant one should lie farther away by the "
    "**margin λ**, which puts it outside the blue ring. If it does not, the triplet is "
    "**active** and adds to the loss, which LM3L tries to lower.",
    "Lower the margin λ to 0, then click about for an anchor with no active triplet.",
    (
        r"\mathrm{loss} = \sum_{(i, j, l)} \big[\, d_{ij}^2 - d_{il}^2 + \lambda \,\big]_+",
        r"y_i \le y_j < y_l \ \text{ or } \ y_i \ge y_j > y_l",
    ),
    r"$i$ is the anchor, and $j$ and $l$ are among its $K$ nearest points before any map. "
    r"$d_{ij} = \lVert L(x_i - x_j) \rVert$ is the distance after the map, and "
    r"$[z]_+ = \max(z, 0)$.",
    controls=[["anchor", "triplet"], ["margin"], ["k"]],
    work_out=_work_out,
    draw=_draw,
)
