"""Uploading new cases and downloading them scored."""

from functools import partial

import streamlit as st

from lm3l.app.data.source import reading_controls
from lm3l.app.shell.mirrors import remembered
from lm3l.app.shell.waiting import result_of
from lm3l.app.shell.widgets import download_csv, notes, show_table, uploader
from lm3l.app.whatif.answer import Question
from lm3l.core.text import listed, quoted
from lm3l.io.table import Table
from lm3l.model.scoring import Scored, read_cases, score_cases
from lm3l.preprocessing.source import Source

_PREVIEW_ROWS, _PREVIEW_COLUMNS = 200, 100
_REASONS = 3


def show_scoring(question: Question) -> None:
    space, model = question.space, question.model
    remember = partial(setattr, space.state, "new_cases")
    names = [feature.name for feature in model.dataset.features]
    st.caption(f"The file needs the columns {listed(names, 12)}, in any order. Others are kept.")
    uploader("Upload new cases", "cases", lambda name, data: remember(Source(name, data)))
    source = space.state.new_cases
    if source is None:
        return

    with st.container(horizontal=True):
        with_chances = remembered(st.toggle, "Add the chance of each class", "chances", False)
        with_reasons = remembered(st.toggle, "Add the top reasons", "top-reasons", False)
    ranges, rate = space.study.current_ranges, space.study.range_rate

    def work() -> tuple[Table, Scored]:
        cases = read_cases(source, model.dataset)
        return cases.table, score_cases(
            model, cases, ranges, rate, with_chances=with_chances, n_reasons=_REASONS * with_reasons
        )

    doing = f"Scoring {quoted(source.name)}"
    result = result_of(
        "scoring", (model, source, ranges, rate, with_chances, with_reasons), work, doing=doing
    )
    with st.expander(f"How {quoted(source.name)} was read"):
        reading_controls(source, result and result[0], remember)
    if result is None:
        return
    table, scored = result
    st.markdown(f"**{scored.summary}**")
    if scored.drift:
        st.warning(scored.drift)
    notes(
        [*table.notices, *([] if ranges else ["The ranges will be added once they are measured."])]
    )
    download_csv("Download the scored cases", "scored.csv", lambda: scored.frame, type="primary")
    added_first = [*scored.frame.columns[len(table.columns) :], *table.names]
    show_table(scored.frame[added_first[:_PREVIEW_COLUMNS]].head(_PREVIEW_ROWS))
    is_cut = len(scored.frame) > _PREVIEW_ROWS
    more = f" These are the first {_PREVIEW_ROWS} rows." if is_cut else ""
    st.caption(f"The added columns come first here, and last in the download.{more}")
