"""How the folds are made. One choice serves every page."""

from functools import partial

import streamlit as st

from lm3l.app.shell.mirrors import mirror
from lm3l.app.shell.workspace import Workspace
from lm3l.core.errors import InputError
from lm3l.preprocessing.folds import (
    folding_text,
    possible_foldings,
    proposal_sentence,
    proposed_foldings,
)
from lm3l.preprocessing.schema import Folding

_AT_RANDOM = Folding("")  # To a widget, None means that nothing is chosen.


def set_folding(space: Workspace, folding: Folding) -> None:
    space.jobs.stop_running()
    try:
        space.study.set_folding(None if folding == _AT_RANDOM else folding)
    except InputError as problem:
        st.toast(str(problem))


def choose_folding(space: Workspace) -> None:
    dataset = space.study.dataset
    now = dataset.schema.folding_in_use or _AT_RANDOM
    offered = [_AT_RANDOM, *proposed_foldings(dataset), *possible_foldings(dataset), now]
    mirror(
        st.selectbox,
        "Folds are made",
        "folding",
        now,
        partial(set_folding, space),
        options=list(dict.fromkeys(offered)),
        format_func=lambda f: folding_text(None if f == _AT_RANDOM else f, str),
        help="Predictions are tested on rows that the model did not learn from. By a column, rows "
        "that share it, such as one firm's, are held out together. Forward, only later rows are.",
    )


def choose_group(space: Workspace) -> None:
    dataset = space.study.dataset
    now = _AT_RANDOM if dataset.schema.group is None else Folding(dataset.schema.group)
    offered = [_AT_RANDOM, *proposed_foldings(dataset), *possible_foldings(dataset), now]
    mirror(
        st.selectbox,
        "Rows belong together by",
        "review-group",
        now,
        partial(set_folding, space),
        options=[folding for folding in dict.fromkeys(offered) if not folding.is_time],
        format_func=lambda folding: folding.column or "(nothing)",
        help="Such as a firm that is graded often. Its rows then never vouch for each other, here "
        "or in the folds of any other page.",
        width=220,
    )


def propose_folding(space: Workspace, *, with_time: bool = True) -> None:
    """Only the first proposal, as folds are made one way at a time."""
    dataset = space.study.dataset
    proposed = [f for f in proposed_foldings(dataset) if with_time or not f.is_time]
    if dataset.schema.folding_in_use is None and proposed:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.warning(proposal_sentence(proposed[0]))
            label = f"Make the folds {folding_text(proposed[0])}"
            st.button(label, on_click=set_folding, args=(space, proposed[0]))
