"""The fate of the pairs, as bars."""

from typing import Any

import plotly.graph_objects as go

from lm3l.order.fate import Fate
from lm3l.plotting.style import CLASH, CONSISTENT, faded, styled

_GROUP_HEIGHT = 3.2
_TEXT = {"xanchor": "left", "align": "left", "showarrow": False}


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
    bars, texts = [], []  # Adding each to a figure would check all the earlier ones again.
    for place, (what, whole, kept, verb, colour) in enumerate(groups):
        top = place * _GROUP_HEIGHT
        texts.append(_heading(top, f"Of {whole:,} {what}"))
        gone = [whole - count for count in kept]
        for counts, word, fill in ((kept, "kept", colour), (gone, verb, faded(colour))):
            bar = go.Bar(
                x=[count / max(whole, 1) for count in counts],
                y=[top + 1, top + 2],
                name=f"{what} {word}",
                orientation="h",
                marker_color=fill,
                hovertext=[f"{count:,} {what} {word}" for count in counts],
                hoverinfo="text",
            )
            bars.append(bar)
        for row, (stays, goes) in enumerate(zip(kept, gone, strict=True), 1):
            text = f"{stays:,} kept<br>{goes:,} {verb}"
            texts.append(_TEXT | {"x": 1, "y": top + row, "text": text, "xshift": 4})
    new_pairs = f"New (false) pairs: LM3L {fate.new_pairs:,}, control {control.new_pairs:,}"
    texts.append(_heading(2 * _GROUP_HEIGHT, new_pairs))
    ticks = [place * _GROUP_HEIGHT + row for place in range(2) for row in (1, 2)]
    return styled(
        go.Figure(bars, {"annotations": texts}),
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


def _heading(y: float, text: str) -> dict[str, Any]:
    return _TEXT | {"x": 0, "y": y + 0.1, "text": f"<b>{text}</b>", "font": {"size": 13}}
