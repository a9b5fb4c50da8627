"""The two planes of each lesson that stands still, and the key to their marks."""

from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import plotly.graph_objects as go

from lm3l.numerics.arrays import Floats, Integers
from lm3l.playground import marks
from lm3l.playground import outcomes as lessons
from lm3l.playground.maps import IDENTITY, cone_angles
from lm3l.playground.marks import SQUARE, Trace
from lm3l.playground.plane import Look, Window, assemble, axes, heading, note
from lm3l.playground.regions import CELLS, CENTRES, Regions
from lm3l.present.plots.style import AFTER, BEFORE, CLASH, class_colours, faded

FALSE = "#D81B60"
MOST_LINES = 120
_LEARNED = "After LM3L's map"
_MEMBERS = ("similar class", "distant class")
_MIDDLE = np.array([0.5, 0.5])


@dataclass(frozen=True)
class Key:
    shape: str  # A class in the page's style sheet.
    colour: str
    meaning: str


@dataclass(frozen=True, eq=False)
class Picture:
    figures: tuple[go.Figure, ...]
    keys: tuple[Key, ...]


@dataclass(frozen=True, eq=False)
class _Side:
    """The original plane or the transformed one."""

    outcome: lessons.Outcome
    look: Look
    is_mapped: bool

    @property
    def X(self) -> Floats:
        return self.outcome.mapped.X if self.is_mapped else self.outcome.points.X

    @property
    def matrix(self) -> Floats:
        return self.outcome.mapped.matrix if self.is_mapped else IDENTITY

    @property
    def window(self) -> Window:
        return Window.around(SQUARE @ self.matrix.T)

    @property
    def quadrant(self) -> tuple[float, float]:
        return cone_angles(IDENTITY, self.outcome.points.directions)

    def figure(
        self,
        title: str,
        under: list[Trace],
        window: Window | None = None,
        notes: list[dict[str, Any]] | None = None,
        bright: Integers | None = None,
    ) -> go.Figure:
        points, look = self.outcome.points, self.look
        traces = [marks.grid(self.matrix), *under]
        traces.append(marks.dots(points, self.X, look.dot(points), bright))
        layout = axes(points, window or self.window, look, is_mapped=self.is_mapped)
        return assemble(traces, look, annotations=[heading(title, look), *(notes or [])], **layout)

    def title(self, after: str) -> str:
        return f"<b>{after if self.is_mapped else 'Original'}</b>"


def _sides(outcome: lessons.Outcome, look: Look) -> list[_Side]:
    return [_Side(outcome, look, is_mapped) for is_mapped in (False, True)]


def _some(pairs: Integers) -> Integers:
    return pairs[np.random.default_rng(0).permutation(len(pairs))[:MOST_LINES]]


def _sampled(meaning: str, pairs: Integers) -> str:
    return meaning if len(pairs) <= MOST_LINES else f"{meaning} ({MOST_LINES} drawn)"


def pairs_picture(outcome: lessons.PairsOutcome, look: Look) -> Picture:
    figures = []
    for side, clashes in zip(_sides(outcome, look), outcome.clashes, strict=True):
        tip, reach = side.X[outcome.row], 2 * side.window.span
        start, end = side.quadrant
        under = [
            marks.wedge(tip, (start, end), reach, AFTER),
            marks.wedge(tip, (start + np.pi, end + np.pi), reach, BEFORE),
            marks.lines(side.X[clashes], CLASH, 2),
            marks.halo(tip, 2 * look.dot(outcome.points), AFTER),
        ]
        figures.append(side.figure(side.title(_LEARNED), under))
    keys = (
        Key("ring", AFTER, "Chosen point"),
        Key("area", AFTER, "Above it"),
        Key("area", BEFORE, "Below it"),
        Key("line", CLASH, "Clash"),
    )
    return Picture(tuple(figures), keys)


def rotation_picture(outcome: lessons.RotationOutcome, look: Look) -> Picture:
    figures, drawn = [], _some(outcome.false_pairs)
    for side in _sides(outcome, look):
        middle = side.matrix @ _MIDDLE
        under = [
            marks.lines(side.X[drawn], faded(FALSE, 0.4), 1),
            marks.wedge(middle, side.quadrant, 0.72, AFTER if side.is_mapped else BEFORE),
        ]
        if not side.is_mapped:
            turned = cone_angles(outcome.mapped.matrix, outcome.points.directions)
            under.append(marks.wedge(middle, turned, 0.72, AFTER))
        # One scale at every angle, so that the square is seen to turn and not to shrink.
        figures.append(side.figure(side.title("Rotated"), under, Window(middle, 1.46)))
    keys = (
        Key("area", BEFORE, "Really above the centre"),
        Key("area", AFTER, "Above it once rotated"),
        Key("line", FALSE, _sampled("False pair", outcome.false_pairs)),
    )
    return Picture(tuple(figures), keys)


def cone_picture(outcome: lessons.ConeOutcome, look: Look) -> Picture:
    before, after = outcome.clashes
    drawn, size = _some(before), [len(outcome.points.y), 1]
    # The same pairs on both sides, so that a line that is gone means a clash that is gone.
    survivors = drawn[np.isin(drawn @ size, after @ size)]
    cone = cone_angles(outcome.mapped.matrix, outcome.points.directions)
    figures = []
    for side, clashes in zip(_sides(outcome, look), (drawn, survivors), strict=True):
        middle, reach = side.matrix @ _MIDDLE, 2 * side.window.span
        under = [
            marks.wedge(middle, side.quadrant, reach, BEFORE),
            marks.wedge(middle, cone, reach, AFTER, 0.25),
        ]
        if side.is_mapped:  # The map opens the cone out to the whole quadrant.
            under = [marks.wedge(middle, side.quadrant, reach, AFTER, 0.25)]
        under.append(marks.lines(side.X[clashes], faded(CLASH, 0.45), 1))
        figures.append(side.figure(side.title("After the M-matrix"), under))
    keys = (
        Key("area", BEFORE, "Above the centre"),
        Key("area", AFTER, "Cone: still above it afterwards"),
        Key("line", CLASH, _sampled("Clash", before)),
    )
    return Picture(tuple(figures), keys)


def triplet_picture(outcome: lessons.TripletOutcome, look: Look) -> Picture:
    anchor, triplet = outcome.anchor, outcome.triplet
    figures = []
    for side in _sides(outcome, look):
        X, losses = side.X, anchor.losses(side.X)
        centre, neighbours = X[anchor.row], X[anchor.neighbours]
        reach = float(np.abs(neighbours - centre).max())
        under = [marks.lines(X[_some(anchor.triplets[losses > 0])], faded(CLASH, 0.3), 1)]
        notes, title = [], side.title(_LEARNED)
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


def regions_picture(outcome: lessons.RegionsOutcome, look: Look) -> Picture:
    # Both on the original features, where the order that matters can be seen.
    side, n_classes = _Side(outcome, look, is_mapped=False), len(outcome.points.class_names)
    titles = ("<b>Euclidean distance</b>", "<b>Learned distance</b>")
    figures = [
        side.figure(title, [_shading(regions, n_classes), _break_lines(regions)])
        for title, regions in zip(titles, outcome.regions, strict=True)
    ]
    ways = " or ".join(compress(("right", "up"), outcome.points.directions))
    key = Key("line", CLASH, f"Order break: a step {ways} lowers the predicted class")
    return Picture(tuple(figures), (key,))


def _shading(regions: Regions, n_classes: int) -> Trace:
    colours = class_colours(n_classes)
    return {
        "type": "heatmap",
        "z": regions.classes.T.tolist(),
        **{"x0": 0, "y0": 0, "dx": CENTRES[1], "dy": CENTRES[1]},
        **{"zmin": 0, "zmax": n_classes - 1, "opacity": 0.4},
        "colorscale": [[rank / (n_classes - 1), colour] for rank, colour in enumerate(colours)],
        "showscale": False,
        "hoverinfo": "skip",
    }


def _break_lines(regions: Regions) -> Trace:
    """The edge between the two cells of each break."""
    along = IDENTITY[regions.breaks[:, 2]]
    middle = regions.breaks[:, :2] + along / 2
    ends = np.stack([middle - along[:, ::-1] / 2, middle + along[:, ::-1] / 2], axis=1)
    return marks.lines(ends / (CELLS - 1), CLASH, 5)
