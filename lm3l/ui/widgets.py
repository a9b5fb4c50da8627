"""Small pieces that every page uses."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, TypeVar

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from lm3l.tables.writing import csv_bytes
from lm3l.ui.state import workspace

Value = TypeVar("Value")


def mirror(
    widget: Callable[..., Any],
    label: str,
    key: str,
    value: Value,
    on_change: Callable[[Any], object],
    **options: Any,
) -> Value:
    """A widget that shows `value`, which is kept elsewhere, and reports each change to it."""
    # Writing an unchanged value would snap back a slider that is being dragged.
    if key not in st.session_state or st.session_state[key] != value:
        st.session_state[key] = value
    widget(label, key=key, on_change=lambda: on_change(st.session_state[key]), **options)
    return value


def remembered(
    widget: Callable[..., Any], label: str, key: str, default: Value, **options: Any
) -> Value:
    """A widget whose value outlasts a change of page, for as long as it is on offer."""
    choices = workspace().choices
    value = choices.get(key, default)
    offered = options.get("options")
    if offered is not None and isinstance(default, list):
        value = [item for item in value if item in offered]
    elif offered is not None and value not in offered:
        value = default
    chosen: Value = mirror(widget, label, key, value, partial(choices.__setitem__, key), **options)
    return chosen


def open_tab(key: str, tabs: dict[str, Callable[[], None]]) -> None:
    """Tabs of which only the open one is computed."""
    choices = workspace().choices
    labels = list(tabs)
    if key not in st.session_state and choices.get(key) in labels:
        st.session_state[key] = choices[key]
    for label, tab in zip(labels, st.tabs(labels, key=key, on_change="rerun"), strict=True):
        if tab.open:
            choices[key] = label
            with tab:
                tabs[label]()


def chart(figure: go.Figure, key: str, *, toolbar: bool = True) -> None:
    config = {"displaylogo": False, "displayModeBar": "hover" if toolbar else False}
    st.plotly_chart(figure, key=key, config=config)


def charts_in_columns(figures: Sequence[go.Figure], key: str) -> None:
    for place, (column, figure) in enumerate(zip(st.columns(len(figures)), figures, strict=True)):
        with column:
            chart(figure, f"{key}-{place}")


def notes(sentences: Iterable[str]) -> None:
    if text := "  \n".join(sentences):
        st.caption(text)


def download_csv(label: str, name: str, make: Callable[[], pd.DataFrame], **options: Any) -> None:
    """`make` runs on the click, on another thread."""
    st.download_button(
        label, lambda: csv_bytes(make()), name, "text/csv", on_click="ignore", **options
    )
