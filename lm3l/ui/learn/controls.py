"""LM3L's settings."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import streamlit as st

from lm3l.fitting.training import Settings
from lm3l.present.verdict import MOST_NEIGHBOURS
from lm3l.present.wording import FREE_WAYS, SETTING_NAMES, SOLVER_NAMES
from lm3l.study.study import OPENING_SETTINGS
from lm3l.ui.shell.mirrors import mirror
from lm3l.ui.shell.workspace import Workspace

_RATES = [float(f"{digit}e{power}") for power in range(-7, -1) for digit in (1, 3)] + [0.1]
_MARGINS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1.0, 1.5, 2, 3, 4, 5, 10, 20, 30, 40, 50]
_NEIGHBOURS = [2, 3, *range(5, 101, 5), 125, 150, MOST_NEIGHBOURS]
_EPOCHS = [1, 2, 5, *range(10, 100, 10), *range(100, 501, 50), 750, 1000]
_NO_PROMISE = -1.0
_KEEPS = [_NO_PROMISE, *(step / 20 for step in range(1, 21))]


def settings_controls(space: Workspace) -> None:
    settings = space.study.settings

    def control(widget: Any, field: str, meaning: str, **options: Any) -> None:
        def change(new: Any) -> None:
            space.tune(**{field: new})

        label, value = SETTING_NAMES[field], getattr(settings, field)
        mirror(widget, label, field, value, change, help=meaning, **options)

    def slider(field: str, stops: Sequence[float], meaning: str) -> None:
        # A run from elsewhere may have a value between the stops.
        options = sorted({*stops, getattr(settings, field)})
        control(st.select_slider, field, meaning, options=options, format_func="{:g}".format)

    presets = st.container()
    if settings.solver == "sgd":
        slider("eta0", _RATES, "How large the first steps are; the rate then adapts by itself.")
    slider(
        "margin", _MARGINS, "How much farther a row of a distant class should lie than a near one."
    )
    slider("n_neighbors", _NEIGHBOURS, "How many nearby rows each row learns from.")
    slider("epochs", _EPOCHS, "The most passes over the table; learning may settle sooner.")
    _keep_slider(space)
    meaning = "The paper's solver steps row by row; L-BFGS, which is our addition, is quicker."
    control(
        st.selectbox, "solver", meaning, options=list(SOLVER_NAMES), format_func=SOLVER_NAMES.get
    )
    if not space.study.dataset.directions.all():
        _free_features_box(space)
    meaning = "Fixes the random choices, so that the same seed gives the same map."
    control(st.number_input, "seed", meaning, min_value=0, max_value=2**32 - 1)
    with presets:
        is_papers = settings == Settings()
        st.button(
            "Back to the opening values" if is_papers else "Reset to the paper's values",
            on_click=lambda: space.tune(**asdict(OPENING_SETTINGS if is_papers else Settings())),
            width="stretch",
        )


def _keep_slider(space: Workspace) -> None:
    keep = space.study.settings.keep
    value = _NO_PROMISE if keep is None else keep
    mirror(
        st.select_slider,
        SETTING_NAMES["keep"],
        "keep",
        value,
        lambda new: space.tune(keep=None if new == _NO_PROMISE else new),
        options=sorted({*_KEEPS, value}),
        format_func=lambda share: "Off" if share == _NO_PROMISE else f"{100 * share:g}%",
        help="Our addition to the paper: at least this share survives, and the rest is spent on "
        "removing clashes.",
    )


def _free_features_box(space: Workspace) -> None:
    learners = {words: name for name, words in FREE_WAYS.items()}
    mirror(
        st.selectbox,
        SETTING_NAMES["free_learner"],
        "free_learner",
        FREE_WAYS[space.study.settings.free_learner],
        lambda words: space.tune(free_learner=learners[words]),
        options=list(learners),
        help="With L0, LM3L learns their weights along with the rest; with separate blocks, a "
        "classic learner maps them apart from it. Neither way invents order.",
    )
