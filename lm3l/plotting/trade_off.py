"""Clashes removed against consistent pairs kept."""

import pandas as pd
import plotly.graph_objects as go

from lm3l.order.fate import Fate
from lm3l.plotting.style import AFTER, BEFORE, CONSISTENT, CONTROL, styled
from lm3l.present.wording import KEPT


def trade_off_figure(curve: pd.DataFrame, paper: Fate, control: Fate, current: Fate) -> go.Figure:
    hover = "Keeps %{x:.1%}, removes %{y:.1%}"
    figure = go.Figure()
    figure.add_scatter(
        x=[0, 1],
        y=[1, 0],
        mode="lines",
        line={"color": BEFORE, "dash": "dot"},
        name="Dropping pairs at random",
        hoverinfo="skip",
    )
    figure.add_scatter(
        x=curve["kept_share"],
        y=curve["removed_share"],
        customdata=curve["keep"],
        mode="lines+markers",
        line={"color": CONSISTENT},
        name="Each setting of the pairs to keep",
        hovertemplate=f"Keep at least %{{customdata:.0%}}<br>{hover}<extra></extra>",
    )
    for fate, name, colour, symbol, size in (
        (control, "Control", CONTROL, "square", 13),
        (paper, "The paper's method", AFTER, "diamond", 12),
        (current, "This run", AFTER, "circle-open", 22),
    ):
        marker = {
            "color": colour,
            "symbol": symbol,
            "size": size,
            "line": {"width": 2, "color": colour},
        }
        figure.add_scatter(
            x=[fate.kept_share],
            y=[fate.removed_share],
            mode="markers",
            marker=marker,
            name=name,
            hovertemplate=hover,
        )
    axis = {"range": [-0.04, 1.06], "tickformat": ".0%", "zeroline": False}
    return styled(
        figure,
        400,
        xaxis=axis | {"title": {"text": KEPT}},
        yaxis=axis | {"title": {"text": "Clashes removed"}},
    )
