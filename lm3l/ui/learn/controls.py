"""LM3L's settings."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import streamlit as st

from lm3l.learners.training import Settings
from lm3l.study.verdict import MOST_NEIGHBOURS
from lm3l.ui.state import Workspace
from lm3l.ui.widgets import mirror

_RATES = [float(f"{digit}e{power}") for power in range(-7, -1) for digit in (1, 3)] + [0.1]
_MARGINS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1.0, 1.5, 2, 3, 4, 5, 10, 20, 30, 40, 50]
_NEIGHBOURS = [2, 3, *range(5, 101, 5), 125, 150, MOST_NEIGHBOURS]
_EPOCHS = [1, 2, 5, *range(10, 100, 10), *range(100, 501, 50), 750, 1000]


def settings_controls(space: Workspace) -> None:
    settings = space.study.settings

    def control(widget: Any, label: str, field: str, meaning: str, **options: Any) -> None:
        value = getattr(settings, field)
        mirror(
            widget,
            label,
            field,
            value,
            lambda new: space.tune(**{field: new}),
            help=meaning,
            **options,
        )

    def slider(label: str, field: str, stops: Sequence[float], meaning: str) -> None:
        # A run from elsewhere may have a value between the stops.
        options = sorted({*stops, getattr(settings, field)})
        control(st.select_slider, label, field, meaning, options=options, format_func="{:g}".format)

    slider(
        "Learning rate η0",
        "eta0",
        _RATES,
        "How large the first steps are; the rate then adapts after each epoch.",
    )
    slider(
        "Margin λ",
        "margin",
        _MARGINS,
        "How much farther away a row of a distant class should lie than a row of a near class.",
    )
    slider("Neighbours K", "n_neighbors", _NEIGHBOURS, "How many nearby rows each row learns from.")
    slider(
        "Epochs", "epochs", _EPOCHS, "The most passes over the table; learning may settle sooner."
    )
    meaning = "Fixes the random order of the rows, so that the same seed gives the same map."
    control(st.number_input, "Seed", "seed", meaning, min_value=0, max_value=2**32 - 1)
    st.button(
        "Reset to the paper's values",
        on_click=lambda: space.tune(**asdict(Settings())),
        disabled=settings == Settings(),
        width="stretch",
    )
