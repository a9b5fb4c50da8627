"""Declared settings as widgets."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import streamlit as st

from lm3l.app.shell.mirrors import mirror
from lm3l.core.parameters import FINITE, OneOf, Setting

_OFF = -math.inf  # To a widget, None means that nothing is chosen.


def setting_controls(
    settings: Mapping[str, Setting], record: object, change: Callable[..., object], prefix: str = ""
) -> None:
    """Shows these fields of `record`. `change` gets a new value under its field's name."""

    def report(name: str, new: Any) -> None:
        change(**{name: None if new == _OFF else new})

    for name, about in settings.items():
        widget, value, options = _widget_for(about, getattr(record, name))
        on_change = partial(report, name)
        mirror(widget, about.label, prefix + name, value, on_change, help=about.about, **options)


def _widget_for(about: Setting, value: Any) -> tuple[Callable[..., Any], Any, dict[str, Any]]:
    def text(choice: Any) -> str:
        return about.text(None if choice == _OFF else choice)

    def offered(choice: Any) -> Any:
        return _OFF if choice is None else choice

    allowed = about.allowed
    if isinstance(allowed, OneOf):
        choices = list(map(offered, allowed.options))
        return st.selectbox, offered(value), {"options": choices, "format_func": text}
    if about.stops:  # A value from a study, a sweep or a link may lie between them.
        choices = sorted(map(offered, {*about.stops, value}))
        return st.select_slider, offered(value), {"options": choices, "format_func": text}
    kind = int if allowed.whole else float
    highest = kind(allowed.high) if allowed.high < FINITE else None
    limits = {"min_value": kind(allowed.low), "max_value": highest, "placeholder": "Off"}
    return st.number_input, value, limits | ({"value": None} if allowed.optional else {})
