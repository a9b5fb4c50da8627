"""The counts that answer each change of role."""

import streamlit as st

from lm3l.errors import quoted
from lm3l.order.pairs import PairCounts
from lm3l.study import wording
from lm3l.study.costs import counting_seconds
from lm3l.study.runs import count_before
from lm3l.ui.state import Workspace
from lm3l.ui.waiting import result_of


def counts_before(space: Workspace) -> PairCounts | None:
    dataset = space.study.dataset
    if control := space.study.known_control:
        return control.before
    return result_of(
        "counts",
        dataset.digest,
        lambda: count_before(dataset),
        doing="Counting pairs",
        button="Count the pairs",
        seconds=counting_seconds(dataset),
    )


def live_counts(space: Workspace) -> PairCounts | None:
    with st.container(key="live-counts", border=True):
        if space.unusable:
            st.error(str(space.unusable.problem))
            with st.container(horizontal=True, vertical_alignment="center"):
                st.caption(
                    "Until that is mended, the other pages keep "
                    f"{quoted(space.study.table.name)} as it last worked."
                )
                st.button("Go back to that", on_click=space.discard_draft)
            return None
        counts = counts_before(space)
        show_counts(counts)
        return counts


def show_counts(counts: PairCounts | None) -> None:
    if counts is not None:
        with st.container(horizontal=True):
            st.metric("Rows used", f"{counts.rows:,}", help="Rows that were not dropped.")
            for label, text in wording.count_texts(counts).items():
                st.metric(label, text, help=wording.MEANINGS[label])
