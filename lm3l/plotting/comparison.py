"""Each method's score, side by side."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from lm3l.classifiers.registry import CLASSIFIERS
from lm3l.evaluation.distances import DISTANCES, EUCLIDEAN, LEARNED
from lm3l.evaluation.summary import score_table
from lm3l.plotting.style import AFTER, BEFORE, styled

_TITLES = {"mae": "MAE: lower is better", "c_index": "C-index: higher is better"}
_COLOURS = ("#56B4E9", "#00876C", "#E9A820", "#8C6D31", "#7B61C9", "#C2405B")
_SYMBOLS = ("circle-open", "circle", "square", "diamond", "triangle-up", "x", "star")


def scores_figure(records: pd.DataFrame, score: str) -> go.Figure:
    means = score_table(records, score).mean()
    classifiers = list(means.index.unique("classifier"))
    distances = list(means.index.unique("distance"))
    figure = go.Figure()
    # A little apart within the row, so that equal scores do not hide each other.
    shifts = np.linspace(-1, 1, len(distances)) * min(0.3, 0.06 * len(distances))
    for distance, shift in zip(distances, shifts, strict=True):
        place = list(DISTANCES).index(distance)
        colour = {EUCLIDEAN: BEFORE, LEARNED: AFTER}.get(distance, _COLOURS[place % len(_COLOURS)])
        symbol = _SYMBOLS[place % len(_SYMBOLS)]
        figure.add_scatter(
            x=means[distance].to_numpy(),
            y=[classifiers.index(name) + shift for name in means[distance].index],
            mode="markers",
            name=DISTANCES[distance].title,
            marker={
                "color": colour,
                "symbol": symbol,
                "size": 10,
                "line": {"width": 2, "color": colour},
            },
            hovertemplate="%{fullData.name}: %{x:.3f}<extra></extra>",
        )
    yaxis = {
        "tickvals": list(range(len(classifiers))),
        "ticktext": [CLASSIFIERS[name].title for name in classifiers],
        "range": [len(classifiers) - 0.5, -0.5],
        "zeroline": False,
    }
    height = 130 + len(classifiers) * (26 + 3 * len(distances)) + 18 * (len(distances) // 3)
    return styled(figure, height, _TITLES[score], yaxis=yaxis, showlegend=True)
