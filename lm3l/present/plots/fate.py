"""The fate of the pairs, as bars."""

import plotly.graph_objects as go

from lm3l.order.fate import Fate
from lm3l.present.plots.style import CLASH, CONSISTENT, faded, styled

_GROUP_HEIGHT = 3.2


def fate_figure(fate: Fate, control: Fate) -> go.Figure:
    before, both = fate.before, (fate, control)
    groups = (
        (
            "consistent pairs",
            before.consistent,
            [f.consistent_kept for f in both],
            "lost",
            CONSISTENT,
        ),
        ("clashes", before.clashing, [f.clashes_kept for f in both], "removed", CLASH),
    )
    figure = go.Figure()
    for place, (what, whole, kept, verb, colour) in enumerate(groups):
        top = place * _GROUP_HEIGHT
        _heading(figure, top, f"Of {whole:,} {what}")
        gone = [whole - count for count in kept]
        for counts, word, fill in ((kept, "kept", colour), (gone, verb, faded(colour))):
            figure.add_bar(
                x=[count / max(whole, 1) for count in counts],
                y=[top + 1, top + 2],
                name=f"{what} {word}",
                orientation="h",
                marker_color=fill,
                hovertext=[f"{count:,} {what} {word}" for count in counts],
                hoverinfo="text",
            )
        for row, (stays, goes) in enumerate(zip(kept, gone, strict=True), 1):
            text = f"{stays:,} kept<br>{goes:,} {verb}"
            figure.add_annotation(
                x=1, y=top + row, text=text, xanchor="left", align="left", showarrow=False, xshift=4
            )
    new_pairs = f"New (false) pairs: LM3L {fate.new_pairs:,}, control {control.new_pairs:,}"
    _heading(figure, 2 * _GROUP_HEIGHT, new_pairs)
    ticks = [place * _GROUP_HEIGHT + row for place in range(2) for row in (1, 2)]
    return styled(
        figure,
        290,
        barmode="stack",
        bargap=0.2,
        showlegend=False,
        margin={"r": 70 + 7 * len(f"{before.comparable:,}")},
        xaxis={"range": [0, 1], "visible": False, "fixedrange": True},
        yaxis={
            "range": [2 * _GROUP_HEIGHT + 0.6, -0.3],
            "tickvals": ticks,
            "ticktext": ["LM3L", "Control"] * 2,
            "showgrid": False,
            "zeroline": False,
            "fixedrange": True,
        },
    )


def _heading(figure: go.Figure, y: float, text: str) -> None:
    figure.add_annotation(
        x=0, y=y + 0.1, text=f"<b>{text}</b>", xanchor="left", showarrow=False, font={"size": 13}
    )
