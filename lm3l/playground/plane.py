"""A square window on the plane, with equal scales so that angles are true."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import plotly.graph_objects as go

from lm3l._numerics.arrays import Floats
from lm3l.playground.marks import Trace
from lm3l.playground.points import Points
from lm3l.plotting.style import label

_PADDING = 1.08
_LONGEST_TICK, _LONGEST_TITLE = 12, 40


@dataclass(frozen=True)
class Look:
    height: int
    font: int
    is_narrow: bool = False

    @property
    def gutter(self) -> int:
        """Room for an axis's ticks and title."""
        return round(2.8 * self.font)

    def dot(self, points: Points) -> float:
        return self.height / (32 if len(points.y) <= 100 else 44)


@dataclass(frozen=True, eq=False)
class Window:
    centre: Floats
    span: float

    @classmethod
    def around(cls, X: Floats) -> "Window":
        low, high = X.min(axis=0), X.max(axis=0)
        return cls((low + high) / 2, _PADDING * (float((high - low).max()) or 1.0))

    def range(self, axis: int) -> list[float]:
        return (self.centre[axis] + self.span * np.array([-0.5, 0.5])).tolist()


def axes(
    points: Points, window: Window, look: Look, *, is_mapped: bool, suffix: str = ""
) -> dict[str, Any]:
    """Values after a map have no units, so only the original plane has ticks."""
    layout: dict[str, Any] = {}
    for at, (name, other) in enumerate((("x", "y"), ("y", "x"))):
        ruler = points.rulers[at]
        remark = " (adjusted score)" if is_mapped else " (reversed)" if ruler.is_reversed else ""
        title = {
            "text": label(ruler.name, _LONGEST_TITLE - len(remark)) + remark,
            "font": {"size": look.font},
        }
        layout[f"{name}axis{suffix}"] = {
            "anchor": other + suffix,
            "range": window.range(at),
            "constrain": "domain",
            "fixedrange": True,
            "automargin": False,
            "showgrid": False,
            "zeroline": False,
            "title": title | {"standoff": look.font if is_mapped else 0},
            "showticklabels": not is_mapped,
            "tickvals": [0, 1],
            "ticklabeloverflow": "allow",
            "ticktext": [label(end[:_LONGEST_TICK]) for end in ruler.ends],
            "tickangle": -90 * at,
            "tickfont": {"size": look.font - 3},
        }
    layout[f"yaxis{suffix}"] |= {"scaleanchor": f"x{suffix}", "scaleratio": 1}
    return layout


def note(text: str, at: Floats, look: Look, **style: Any) -> dict[str, Any]:
    place = {"x": float(at[0]), "y": float(at[1])}
    return {"text": text, "showarrow": False, "font": {"size": look.font}, **place, **style}


def heading(text: str, look: Look, suffix: str = "") -> dict[str, Any]:
    refs = {"xref": f"x{suffix} domain", "yref": f"y{suffix} domain"}
    return note(text, np.array([0.5, 1]), look, xanchor="center", yanchor="bottom", **refs)


class _Film(go.Figure):
    """Passes its frames on as they are: Plotly's checks of them take longer than the fit."""

    _plain_frames: Sequence[dict[str, Any]] = ()

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), "frames": list(self._plain_frames)}


def assemble(
    traces: list[Trace], look: Look, frames: Sequence[dict[str, Any]] = (), **layout: Any
) -> go.Figure:
    margin = {"l": look.gutter, "r": 12, "t": 2 * look.font, "b": look.gutter}
    base = {"height": look.height, "margin": margin, "showlegend": False, "dragmode": False}
    figure = _Film({"data": traces, "layout": base | layout}, _validate=False)
    figure._plain_frames = frames
    return figure
