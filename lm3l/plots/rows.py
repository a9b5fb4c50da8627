"""Rows as points, with clashing pairs joined."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from lm3l.numerics.arrays import Floats, Integers
from lm3l.plots.style import (
    CLASH,
    axis_layout,
    axis_values,
    class_colours,
    faded,
    label,
    legend_height,
    plain,
    styled,
)
from lm3l.study.views import Plane

_MOST_CLASSES_IN_LEGEND = 12


def joining_lines(points: Floats, pairs: Integers, name: str, colour: str) -> go.Scatter:
    """One trace for all the pairs; NaN lifts the pen between them."""
    path = np.full((max(1, len(pairs)), 3, 2), np.nan)  # An empty trace would leave the legend.
    path[: len(pairs), :2] = points[pairs]
    x, y = path.reshape(-1, 2).T
    line = {"color": colour, "width": 1}
    return go.Scatter(x=x, y=y, mode="lines", line=line, name=name, hoverinfo="skip")


def class_points(
    points: Floats, classes: Integers, class_names: Sequence[str], row_names: Sequence[str]
) -> list[go.Scatter]:
    colours = class_colours(len(class_names))
    step = -(-len(class_names) // _MOST_CLASSES_IN_LEGEND)
    traces = []
    for rank, name in enumerate(class_names):
        rows = np.flatnonzero(classes == rank).tolist()
        traces.append(
            go.Scatter(
                x=points[rows, 0],
                y=points[rows, 1],
                mode="markers",
                name=label(name),
                showlegend=rank % step == 0,
                marker={"color": colours[rank], "size": 7, "line": {"color": "#888", "width": 0.5}},
                hovertext=[f"{plain(row_names[row])}<br>Class: {plain(name)}" for row in rows],
                hoverinfo="text",
            )
        )
    return traces


def plane_figure(
    plane: Plane,
    title: str,
    classes: Integers,
    class_names: Sequence[str],
    row_names: Sequence[str],
) -> go.Figure:
    across, up = plane.axes
    points = np.column_stack(
        [axis_values(axis.feature, plane.points[:, at]) for at, axis in enumerate(plane.axes)]
    )
    lines = joining_lines(points, plane.lines, "Clash", faded(CLASH, 0.45))
    return styled(
        go.Figure([lines, *class_points(points, classes, class_names, row_names)]),
        410 + legend_height(class_names[:_MOST_CLASSES_IN_LEGEND]),
        title,
        xaxis=axis_layout(across.title, across.feature),
        yaxis=axis_layout(up.title, up.feature),
    )
