"""Coverage and agreement, as criteria are added one by one."""

from collections.abc import Sequence

import plotly.graph_objects as go

from lm3l.order.frontier import Frontier
from lm3l.order.pairs import CHANCE
from lm3l.plotting.style import AFTER, BEFORE, CONSISTENT, faded, label, styled
from lm3l.present.wording import AGREEMENT, COVERAGE

_FEWEST_STEPS, _STEPS_AHEAD = 12, 4


def frontier_figure(names: Sequence[str], frontier: Frontier, in_use: int | None) -> go.Figure:
    steps = frontier.steps[: max(_FEWEST_STEPS, max(in_use or 0, frontier.proposed) + _STEPS_AHEAD)]
    places = list(range(1, len(steps) + 1))
    figure = go.Figure()
    for name, shares, colour in (
        (COVERAGE, [step.coverage for step in steps], AFTER),
        (AGREEMENT, [step.agreement for step in steps], CONSISTENT),
    ):
        figure.add_scatter(
            x=shares,
            y=places,
            name=name,
            mode="lines+markers",
            line_color=colour,
            hovertemplate="%{x:.1%}",
        )
    ends = [0.5, len(steps) + 0.5]
    dotted = {"color": CONSISTENT, "dash": "dot", "width": 1}
    figure.add_scatter(
        x=[CHANCE] * 2, y=ends, mode="lines", line=dotted, name="Agreement by chance"
    )
    if in_use:
        shade = {"fillcolor": faded(BEFORE, 0.16), "line_width": 0, "layer": "below"}
        figure.add_hrect(0.5, in_use + 0.5, name="In use", showlegend=True, **shade)
    return styled(
        figure,
        110 + 22 * len(steps),
        xaxis={"range": [-0.02, 1.02], "tickformat": ".0%", "side": "top", "fixedrange": True},
        yaxis={
            "tickvals": places,
            "ticktext": [
                f"{label(name, 28)} · {at}" for at, name in zip(places, names, strict=False)
            ],
            "range": ends[::-1],
            "fixedrange": True,
        },
    )
