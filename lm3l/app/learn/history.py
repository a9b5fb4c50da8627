"""The history of runs."""

import streamlit as st

from lm3l.app.shell.mirrors import remembered
from lm3l.app.shell.widgets import show_table
from lm3l.app.shell.workspace import Workspace
from lm3l.evaluation.runs import Run
from lm3l.present.history import history_table, side_by_side
from lm3l.study.study import MOST_RUNS


def show_history(space: Workspace) -> None:
    runs = {run.number: run for run in reversed(space.study.runs)}
    st.caption(
        f"Each change makes a run, and the last {MOST_RUNS} are kept. Results are after the map."
    )
    show_table(history_table(space.study.runs))
    numbers = list(runs)
    pair = []
    sides = (("Compare", numbers[min(1, len(numbers) - 1)]), ("With", numbers[0]))
    for side, column in enumerate(st.columns(2)):
        label, default = sides[side]
        with column, st.container(horizontal=True, vertical_alignment="bottom"):
            key = f"history-{side}"
            number = remembered(
                st.selectbox, label, key, default, options=numbers, format_func="Run {}".format
            )
            st.button(
                f"Restore run {number}",
                key=f"restore-{side}",
                on_click=_restore,
                args=(space, runs[number]),
                disabled=runs[number] is space.study.current_run,
                help="Brings back its settings, its roles and its map, with no new fit.",
            )
            pair.append(runs[number])
    if pair[0] is not pair[1]:
        st.dataframe(side_by_side(*pair), hide_index=True, height="content")


def _restore(space: Workspace, run: Run) -> None:
    space.study.restore(run)
    space.open(space.study)
