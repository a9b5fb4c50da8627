"""The model, and the case to put to it."""

import hashlib
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial

import numpy as np
import streamlit as st

from lm3l._numerics.arrays import Floats
from lm3l.app.shell.mirrors import mirror, remembered
from lm3l.app.shell.workspace import Workspace
from lm3l.classifiers.registry import CLASSIFIERS, RECOMMENDED
from lm3l.core.text import quoted
from lm3l.io.table import Kind
from lm3l.model.search import decimals_of
from lm3l.preprocessing.names import row_names
from lm3l.study.store import TypedCase

_MOST_ROWS_LISTED = 5_000
_FIRST_DAY = date(1970, 1, 1)
_LARGEST = 1e15
_A_GAP = "a gap"
_RATES = (0.5, 0.8, 0.9, 0.95, 0.99)


@dataclass(frozen=True, eq=False)
class Case:
    row: int  # Of the data set, which the case started from.
    values: Floats
    is_changed: bool
    gaps: list[str]  # Features that the row lacks, and nobody has typed.


def choose_model(space: Workspace) -> None:
    study = space.study
    entry = CLASSIFIERS[study.classifier]
    mirror(
        st.selectbox,
        "Model",
        "model",
        study.classifier,
        partial(setattr, study, "classifier"),
        options=sorted(CLASSIFIERS, key=lambda name: name != RECOMMENDED),
        format_func=lambda n: CLASSIFIERS[n].title + (" (recommended)" if n == RECOMMENDED else ""),
        help=entry.about,
    )
    if entry.relabels and not study.dataset.trends.all():
        st.caption("With non-monotonic features, the median vote is a better choice than this one.")


def choose_rate(space: Workspace) -> None:
    study = space.study
    mirror(
        st.selectbox,
        "A range holds the true class",
        "range-rate",
        study.range_rate,
        partial(setattr, study, "range_rate"),
        options=sorted({*_RATES, study.range_rate}),
        format_func=lambda rate: f"{rate * 100:g}% of the time",
        help="Each case gets a range of classes as well as one class. A higher rate widens it.",
    )


def choose_blend(space: Workspace, blend: float) -> None:
    def change(new: float) -> None:
        space.study.classifier_parameters = {**space.study.classifier_parameters, "blend": new}

    mirror(
        st.slider,
        "Weight of the boosted trees against the precedents",
        "blend",
        blend,
        change,
        min_value=0.0,
        max_value=1.0,
        step=0.05,
        format="percent",
        help="The trees add accuracy but give no reasons. The scorecard keeps its share.",
    )


def edit_case(space: Workspace) -> Case:
    dataset = space.study.dataset
    row = _starting_row(space)
    start = dataset.values[row]
    facts = (space.study.table.digest, dataset.features, int(dataset.rows[row]))
    whose = hashlib.sha256(repr(facts).encode()).hexdigest()
    if space.state.work.case.row != whose:
        space.state.work.case = TypedCase(whose)
    changes = space.state.work.case.values
    values = np.array([changes.get(place, value) for place, value in enumerate(start)])
    for place in np.argsort([not f.is_criterion for f in dataset.features], kind="stable").tolist():
        _feature_input(space, place, float(values[place]), partial(changes.__setitem__, place))
    gaps = [f.name for f, value in zip(dataset.features, values, strict=True) if np.isnan(value)]
    is_changed = not np.array_equal(values, start, equal_nan=True)
    st.button(
        "Back to the row's values", on_click=changes.clear, disabled=not is_changed, width="stretch"
    )
    return Case(row, values, is_changed, gaps)


def _starting_row(space: Workspace) -> int:
    table, dataset = space.study.table, space.study.dataset
    lines, key = table.lines[dataset.rows], f"start-{table.digest[:8]}"
    middling = int(lines[np.argmax(dataset.y == np.quantile(dataset.y, 0.4, method="lower"))])
    first = space.state.shown.setdefault(f"{key}-first", middling)
    meaning = "A graded row to begin with; then type over any of its values."
    if len(dataset) > _MOST_ROWS_LISTED:
        bounds = {"min_value": int(table.lines[0]), "max_value": int(table.lines[-1])}
        line = remembered(st.number_input, "Start from line", key, first, help=meaning, **bounds)
    else:
        names = dict(zip(lines.tolist(), row_names(table, dataset.rows), strict=True))
        options = {"options": list(names), "format_func": names.get, "help": meaning}
        line = remembered(
            st.selectbox, "Start from", key, first if first in names else middling, **options
        )
    return min(int(np.searchsorted(lines, line)), len(lines) - 1)


def _feature_input(space: Workspace, place: int, value: float, report: partial[None]) -> None:
    dataset = space.study.dataset
    feature = dataset.features[place]
    label = quoted(f"{feature.name} ({feature.unit})" if feature.unit else feature.name)
    low, high = dataset.encoder.lows[place], dataset.encoder.highs[place]
    role = {1: "Direct", -1: "Inverse", 0: "Non-monotonic"}[feature.direction]
    meaning = (
        f"{role}; graded rows run from {quoted(feature.text(low))} to {quoted(feature.text(high))}."
    )
    key = f"case-{place}-{hash((feature, space.study.table.digest))}"
    is_gap = bool(np.isnan(value))
    if feature.kind is Kind.WORDS:
        options = {"options": range(len(feature.levels)), "format_func": feature.levels.__getitem__}
        mirror(
            st.selectbox,
            label,
            key,
            None if is_gap else int(value),
            lambda level: level is None or report(level),
            help=f"{role}.",
            placeholder=_A_GAP,
            **options,
        )
    elif feature.kind is Kind.DATE:
        mirror(
            st.date_input,
            label,
            key,
            None if is_gap else _FIRST_DAY + timedelta(days=value),
            lambda day: day and report((day - _FIRST_DAY).days),
            min_value=date.min,
            max_value=date.max,
            help=meaning,
        )
    else:
        decimals = decimals_of(np.nan_to_num(dataset.values[:2_000, place]))
        step = max(
            0 if decimals is None else 10.0**-decimals,
            10 ** np.floor(np.log10((high / 2 - low / 2) / 10 or 1)),
        )
        reach = _LARGEST * max(1.0, abs(low) / _LARGEST, abs(high) / _LARGEST)
        mirror(
            st.number_input,
            label,
            key,
            None if is_gap else value,
            lambda number: number is None or report(float(np.clip(number, -reach, reach))),
            step=float(step),
            format="%.12g",
            placeholder=_A_GAP,
            help=meaning,
        )
