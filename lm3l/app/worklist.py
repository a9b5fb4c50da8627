"""The Clashes page's list of suspects, and the decisions on them."""

from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

from lm3l._numerics.arrays import Integers
from lm3l.analysis.audit import Audit
from lm3l.analysis.review import Review, peers_of, reason_sentence, review_key
from lm3l.app.shell.folding import choose_group, propose_folding
from lm3l.app.shell.mirrors import remembered
from lm3l.app.shell.runs import review_of
from lm3l.app.shell.widgets import download_csv, rows_that_fit, show_rows_table
from lm3l.app.shell.workspace import Workspace
from lm3l.core.text import counted, quoted
from lm3l.io.writing import workbook_bytes
from lm3l.preprocessing.dataset import Dataset
from lm3l.preprocessing.names import row_names
from lm3l.preprocessing.schema import Action
from lm3l.present import worklist as words
from lm3l.present.row_tables import partners_table, rows_table

_MOST_PEERS, _REASON_HEIGHT = 100, 50
_VIEWS = {
    "out": "Those that stand out",
    "open": "Not yet decided",
    "over": words.OVER,
    "under": words.UNDER,
    "decided": "Decided",
    "all": "Every row",
}


def show_worklist(space: Workspace, before: Audit) -> None:
    found = review_of(space)
    if found is None:
        choose_group(space)
        return
    now = space.study.dataset
    st.info(f"**{words.review_headline(found)}** {words.MEANING}")
    propose_folding(space, with_time=False)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        rows = _matching(space, found)
        others = [name for name in now.table.names if name != now.target]
        columns: list[str] = remembered(
            st.multiselect,
            "Add columns of the file",
            "worklist-columns",
            [],
            options=others,
            select_all=False,
        )
        choose_group(space)
    if len(rows) == 0:
        st.caption("No row matches. Show every row to see them all by suspicion.")
        return
    actions, shown = st.container(gap="xsmall"), rows[: rows_that_fit(now)]
    frame = words.worklist(found, now, before.clashes, shown, columns)
    frame = frame[[*frame.columns[:9], *columns, *frame.columns[9:12]]]
    # A new key clears the ticks, which must never pass to other rows.
    key = f"worklist-{hash((review_key(now), shown.tobytes(), now.schema.edits))}"
    height = min(500, 38 + 33 * len(shown))
    ticks = show_rows_table(
        frame, key=key, height=height, on_select="rerun", selection_mode="multi-row"
    )
    chosen = shown[ticks.selection.rows]
    row = int(chosen[-1] if len(chosen) else shown[0])
    with actions:
        _decide(space, found.dataset.rows[chosen], found.expected[chosen])
        # Of one height, so that a longer reason does not move the list under the pointer.
        st.container(height=_REASON_HEIGHT, border=False, key="reason").markdown(
            _reason(found, row)
        )
    if len(shown) < len(rows):
        st.caption(
            f"These are the first {len(shown):,} of {len(rows):,}; the downloads have them all."
        )
    _show_rows_behind(found, now, before, row)
    _downloads(found, now, before, rows)


def _matching(space: Workspace, found: Review) -> Integers:
    view = remembered(
        st.selectbox,
        "Show",
        "worklist-view",
        "out",
        options=list(_VIEWS),
        format_func=_VIEWS.get,
        width=200,
    )
    meaning = "Looks in every column of the file, and in the reasons and notes."
    wanted = remembered(
        st.text_input, "Search", "worklist-search", "", help=meaning, width=200
    ).strip()
    dataset, decisions = found.dataset, space.study.schema.decisions
    is_decided = np.isin(dataset.rows, list(decisions))
    is_in_view = {
        "out": found.stands_out,
        "open": found.stands_out & ~is_decided,
        "over": found.expected < dataset.y,
        "under": found.expected > dataset.y,
        "decided": is_decided,
        "all": np.ones(len(dataset), bool),
    }[view]
    rows = found.ranked[is_in_view[found.ranked]]
    if not wanted:
        return rows
    positions = dataset.rows[rows]
    notes = [decisions[at].edit.note if at in decisions else "" for at in positions.tolist()]
    reasons = [reason_sentence(found, row) for row in rows.tolist()]
    texts = [pd.Series(notes, dtype="str"), pd.Series(reasons, dtype="str")]
    texts += [column.text.iloc[positions] for column in dataset.table.columns]
    return rows[
        np.any([text.str.contains(wanted, case=False, regex=False) for text in texts], axis=0)
    ]


def _decide(space: Workspace, positions: Integers, expected: Integers) -> None:
    def record(action: Action, ranks: Integers | None = None) -> None:
        note = space.state.shown.pop("decision-note", "")
        space.discard_draft()
        space.edit(lambda _: space.study.decided(positions, action, ranks, note))

    def change() -> None:
        rank = st.session_state["change-to"]
        record(Action.CHANGE, expected if rank < 0 else np.full(len(positions), rank))

    names, is_idle = space.study.dataset.class_names, len(positions) == 0
    is_undecided = space.study.schema.decisions.keys().isdisjoint(positions.tolist())
    hint = (
        "Tick rows to decide on them" if is_idle else f"A note on {counted(len(positions), 'row')}"
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        remembered(
            st.text_input,
            "Note",
            "decision-note",
            "",
            placeholder=hint,
            label_visibility="collapsed",
            max_chars=2_000,
        )
        st.button("Keep", on_click=record, args=(Action.KEEP,), disabled=is_idle)
        st.menu_button(
            "Change to",
            [-1, *range(len(names))[::-1]],
            format_func=lambda rank: "The expected class" if rank < 0 else quoted(names[rank]),
            key="change-to",
            on_click=change,
            disabled=is_idle,
        )
        meaning = "Leaves the row out of every count and model."
        st.button(
            "Set aside", on_click=record, args=(Action.ASIDE,), disabled=is_idle, help=meaning
        )
        st.button(
            "Reopen",
            on_click=record,
            args=(Action.UNDO,),
            disabled=is_undecided,
            help="Undoes their decisions.",
        )


def _reason(found: Review, row: int) -> str:
    name = row_names(found.dataset.table, found.dataset.rows[[row]])[0]
    reason = reason_sentence(found, row, quoted) or "It is not among the most suspect."
    return f"{quoted(name)}: {reason}"


def _show_rows_behind(found: Review, now: Dataset, before: Audit, row: int) -> None:
    dataset = found.dataset
    if rule := found.rules.get(row):
        with st.expander(f"The {counted(rule.peers, 'row')} behind this reason"):
            peers = np.append(row, peers_of(dataset, row, rule.conditions))
            first = [dataset.features[condition.feature].name for condition in rule.conditions]
            show_rows_table(
                rows_table(dataset.table, dataset, peers[: _MOST_PEERS + 1], first=first)
            )
            label = "Download them all, under the row itself"
            download_csv(
                label, "peers.csv", lambda: rows_table(dataset.table, dataset, peers, first=first)
            )
    for place in np.flatnonzero(now.rows == dataset.rows[row]).tolist():
        if clashes := int(before.clashes[place]):
            with st.expander(f"The {counted(clashes, 'row')} that it clashes with"):
                show_rows_table(
                    partners_table(now.table, now, before, None, place, _MOST_PEERS // 4)
                )


def _downloads(found: Review, now: Dataset, before: Audit, rows: Integers) -> None:
    """Offer the rows in view, and after them every other row that has been decided."""
    decided = found.ranked[np.isin(found.dataset.rows[found.ranked], list(now.schema.decisions))]
    rows = np.append(rows, decided[~np.isin(decided, rows)])
    whole = partial(words.worklist, found, now, before.clashes, rows, now.table.names)
    with st.container(horizontal=True):
        st.download_button(
            "Download this list for Excel",
            lambda: workbook_bytes(whole(), "Worklist", words.plain_numbers(now.table)),
            "worklist.xlsx",
            on_click="ignore",
        )
        download_csv("Download it as CSV", "worklist.csv", whole)
