"""A fit, epoch by epoch."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from lm3l.evaluation.runs import Path, Run
from lm3l.plotting.style import AFTER, BEFORE, CLASH, CONTROL, styled
from lm3l.present import wording


def loss_figure(run: Run) -> go.Figure:
    training = run.training
    figure = _by_epoch("Loss", range(len(training.losses)), training.losses, AFTER, run.epoch)
    if len(undone := np.flatnonzero(training.undone)):
        losses = np.array(training.losses)[undone]
        marker = {"symbol": "x", "color": BEFORE}
        figure.add_scatter(
            x=undone, y=losses, mode="markers", marker=marker, name="Overshot, undone"
        )
        figure.update_layout(showlegend=True)
    return figure


def rate_figure(run: Run) -> go.Figure:
    rates = run.training.rates
    figure = _by_epoch("Learning rate η", range(len(rates)), rates, AFTER, run.epoch)
    return figure.update_yaxes(
        type="log", tickformat="~e", dtick=1 if max(rates) > 10 * min(rates) else "D2"
    )


def pair_figures(run: Run, path: Path) -> list[go.Figure]:
    figures = []
    for title, field, colour in (
        (wording.COMPARABLE, "comparable", AFTER),
        (wording.CLASHING, "clashing", CLASH),
    ):
        values = [getattr(counts, field) for counts in path.values()]
        figure = _by_epoch(title, list(path), values, colour, run.epoch)
        figure.add_scatter(
            x=[0, run.training.last_epoch],
            y=[getattr(run.control.after, field)] * 2,
            mode="lines",
            line={"color": CONTROL, "dash": "dash"},
            name="Control",
        )
        figures.append(figure.update_layout(showlegend=True).update_yaxes(rangemode="tozero"))
    return figures


def _by_epoch(
    title: str, epochs: Sequence[int], values: Sequence[float], colour: str, current: int
) -> go.Figure:
    line = go.Scatter(
        x=list(epochs),
        y=list(values),
        mode="lines" if len(values) > 1 else "markers",
        line={"color": colour},
        showlegend=False,
        hovertemplate="Epoch %{x}: %{y:,.6~g}<extra></extra>",
    )
    figure = go.Figure(line).add_vline(current, line={"color": BEFORE, "dash": "dot", "width": 1.5})
    legend = {"x": 1, "xanchor": "right", "y": 1, "yanchor": "top"}
    return styled(figure, 230, title, showlegend=False, xaxis_title="Epoch", legend=legend)
