"""One HTML page that needs no network, with its plots still interactive."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd
import plotly.graph_objects as go
from markupsafe import Markup, escape
from plotly.offline import get_plotlyjs

from lm3l import __version__
from lm3l.plotting.style import least_width
from lm3l.present.markup import TEMPLATES, render_template

_CODE_SPAN = re.compile(r"(?<!`)(`+)(?!`)(.+?)(?<!`)\1(?!`)")


@dataclass(frozen=True)
class Section:
    """In paragraphs, users' text comes in code spans. In tables it comes as it is."""

    title: str
    paragraphs: Sequence[str] = ()
    tables: Sequence[pd.DataFrame] = ()
    figures: Sequence[go.Figure] = ()
    figures_across: int = 1
    lead: str = field(default="", kw_only=True)


def render(title: str, introduction: str, sections: Sequence[Section]) -> str:
    return render_template(
        "document.html",
        title=title,
        introduction=introduction,
        sections=sections,
        plotly=Markup(get_plotlyjs()),
        version=__version__,
    )


def _prose(text: str) -> Markup:
    return Markup(_CODE_SPAN.sub(lambda span: f"<b>{span[2].strip()}</b>", str(escape(text))))


def _plot(figure: go.Figure) -> Markup:
    """Embed a figure. Plotly's JSON escapes "<", so no text can close the script that holds it."""
    plain = go.Figure(figure).update_layout(template={"layout": _LOOK})
    config = {"displaylogo": False, "responsive": True}
    height = f"{figure.layout.height}px"
    return Markup(
        plain.to_html(config, include_plotlyjs=False, full_html=False, default_height=height)
    )


_AXIS = {"gridcolor": "#E8E8E8", "zerolinecolor": "#E8E8E8"}
_LOOK = {
    "font": {"family": "system-ui, sans-serif"},
    "plot_bgcolor": "white",
    "xaxis": _AXIS,
    "yaxis": _AXIS,
}
TEMPLATES.filters |= {"prose": _prose, "plot": _plot, "least_width": least_width}
