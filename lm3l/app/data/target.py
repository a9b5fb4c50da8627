"""Choosing the target and the order of its classes."""

from dataclasses import replace

import numpy as np
import streamlit as st

from lm3l.app.shell.controls import setting_controls
from lm3l.app.shell.mirrors import mirror
from lm3l.app.shell.workspace import Workspace
from lm3l.core.limits import MAX_CLASSES
from lm3l.core.text import quoted
from lm3l.io.table import Column, Kind
from lm3l.preprocessing.codes import with_codes_as_gaps
from lm3l.preprocessing.decisions import target_guess
from lm3l.preprocessing.proposals import target_candidates, with_target
from lm3l.preprocessing.samples import samples
from lm3l.preprocessing.schema import DEFAULT_BINS, OPTIONS

MOST_LEVELS_TO_ORDER = 100
_RISING, _FALLING, _BINNED = (
    "Each value, low to high",
    "Each value, high to low",
    "Equal-sized bins",
)


def choose_target(space: Workspace) -> None:
    table, schema = space.draft.table, space.draft.schema
    column = with_codes_as_gaps(table, schema.missing)[schema.target]
    candidates = target_candidates(table)
    left, right = st.columns([1, 2])
    with left:
        mirror(
            st.selectbox,
            "Target",
            "target",
            schema.target,
            lambda name: space.edit(lambda now: with_target(table, now, name)),
            options=list(dict.fromkeys([*candidates, *table.names])),
            help="The column that holds each row's grade, or class. The likeliest come first.",
        )
    with right:
        if column.kind is Kind.WORDS:
            _worded_classes(space, column)
        else:
            _numeric_classes(space, column)
    is_a_guess = table.name not in samples() and candidates[:1] == [schema.target]
    sentences = [target_guess(table, schema)] if is_a_guess and schema.proposed.roles else []
    if not space.state.unusable:
        dataset = space.study.dataset
        sizes = zip(dataset.class_names, np.bincount(dataset.y), strict=True)
        classes = " < ".join(f"{quoted(name)} ({size:,})" for name, size in sizes)
        sentences.append(f"Classes, lowest first, with their rows: {classes}")
    st.caption(" ".join(sentences))


def _worded_classes(space: Workspace, column: Column) -> None:
    order = space.draft.schema.levels.get(column.name, ())
    with st.container(horizontal=True, vertical_alignment="bottom"):
        level_order(space, column, "Class order, lowest first")
        st.button(
            "Reverse",
            on_click=space.edit,
            args=(lambda now: now.with_levels(column.name, order[::-1]),),
            disabled=not order,
            help="Turns the order of the classes round. Proposed directions follow.",
        )


def level_order(space: Workspace, column: Column, label: str) -> None:
    if len(column.levels) > MOST_LEVELS_TO_ORDER:
        st.caption(f"{len(column.levels):,} different words, too many to put in order.")
        return
    order = list(space.draft.schema.levels.get(column.name, ()))
    mirror(
        st.multiselect,
        label,
        f"levels-{column.name}",
        order,
        lambda levels: space.edit(lambda now: now.with_levels(column.name, levels)),
        options=list(dict.fromkeys([*column.levels, *order])),
        placeholder="Pick the lowest, then the next…",
        select_all=False,
        wrap=True,
        help="Pick every level in turn, from the lowest to the highest.",
    )


def _numeric_classes(space: Workspace, column: Column) -> None:
    schema = space.draft.schema

    def choose(way: str) -> None:
        bins = DEFAULT_BINS if way == _BINNED else None
        known = np.flatnonzero(~np.isnan(column.values))
        firsts = known[np.unique(column.values[known], return_index=True)[1]]
        order = column.text.iloc[firsts[::-1]].tolist() if way == _FALLING else []
        space.edit(lambda now: replace(now, bins=bins).with_levels(column.name, order))

    def set_bins(bins: int | None) -> None:
        space.edit(lambda now: replace(now, bins=bins or DEFAULT_BINS))

    way = _BINNED if schema.bins else _FALLING if column.name in schema.levels else _RISING
    ways = [_RISING, _FALLING, _BINNED] if column.distinct <= MAX_CLASSES else [_BINNED]
    left, right = st.columns(2)
    with left:
        meaning = "Each value can be a class, or the values can be cut at their quantiles."
        options = list(dict.fromkeys([*ways, way]))
        mirror(st.selectbox, "Classes", "classes", way, choose, options=options, help=meaning)
    if schema.bins:
        with right:
            setting_controls({"bins": OPTIONS["bins"]}, schema, set_bins)
