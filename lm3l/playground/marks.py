"""What is drawn on a plane. Plain dictionaries, as Plotly's classes check each value slowly."""

from typing import Any

import numpy as np

from lm3l._numerics.arrays import Floats, Integers
from lm3l.playground.points import Points
from lm3l.plotting.style import BEFORE, class_colours, faded, label

Trace = dict[str, Any]

_OUTLINE = "#888888"
SQUARE = np.array([[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]])
_GRID = np.array(
    [line for at in np.linspace(0, 1, 5) for line in ([[at, 0], [at, 1]], [[0, at], [1, at]])]
)


def trace(path: Floats, mode: str, **style: Any) -> Trace:
    x, y = path.reshape(-1, 2).T.round(5).tolist()
    hidden = {"hoverinfo": "skip", "showlegend": False}
    return {"type": "scatter", "x": x, "y": y, "mode": mode, **hidden, **style}


def lines(ends: Floats, colour: str, width: float = 1.5, **style: Any) -> Trace:
    """`ends` is [line, end, axis]. NaN lifts the pen between lines."""
    path = np.full((len(ends), 3, 2), np.nan)
    path[:, :2] = ends
    return trace(path, "lines", line={"color": colour, "width": width}, **style)


def grid(matrix: Floats, shift: Floats | float = 0.0) -> Trace:
    """The original square's grid under a map, which shows how it bends the plane."""
    return lines(_GRID @ matrix.T + shift, faded(BEFORE, 0.35), 1)


def area(outline: Floats, colour: str, opacity: float, edge: float = 0) -> Trace:
    line = {"color": colour, "width": edge}
    closed = np.vstack([outline, outline[:1]])
    return trace(closed, "lines", line=line, fill="toself", fillcolor=faded(colour, opacity))


def arc(centre: Floats, radius: float, start: float = 0.0, end: float = 2 * np.pi) -> Floats:
    angles = np.linspace(start, end, 3 + int(12 * (end - start)))
    return centre + radius * np.column_stack([np.cos(angles), np.sin(angles)])


def wedge(
    tip: Floats, angles: tuple[float, float], radius: float, colour: str, opacity: float = 0.16
) -> Trace:
    return area(np.vstack([tip, arc(tip, radius, *angles)]), colour, opacity, edge=1.5)


def dots(points: Points, X: Floats, size: float, bright: Integers | None = None) -> Trace:
    """Every point, in the order of the rows, so that a click's index is a row."""
    colours = [colour[len("rgb(") : -1] for colour in class_colours(len(points.class_names))]
    alphas = [1 if bright is None or row in bright else 0.2 for row in range(len(X))]
    marker = {
        "color": [
            f"rgba({colours[c]}, {alpha})" for c, alpha in zip(points.y, alphas, strict=True)
        ],
        "size": size,
        "line": {"color": [faded(_OUTLINE, alpha) for alpha in alphas], "width": 1},
    }
    texts = [
        f"Point {row + 1}<br>Class: {label(points.class_names[rank])}"
        for row, rank in enumerate(points.y)
    ]
    unfaded = {"marker": {"opacity": 1}}  # Or a click would fade every other point.
    return trace(X, "markers", marker=marker, hovertext=texts, hoverinfo="text", unselected=unfaded)


def halo(X: Floats, size: float, colour: str) -> Trace:
    marker = {"symbol": "circle-open", "size": size, "color": colour, "line": {"width": 3}}
    return trace(X, "markers", marker=marker)
