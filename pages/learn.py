"""Learn: tune LM3L and see what it does to the pairs."""

from functools import partial

import streamlit as st

from lm3l.app.learn.controls import settings_controls
from lm3l.app.learn.details import show_matrix, show_rows, show_trade_off, show_training
from lm3l.app.learn.history import show_history
from lm3l.app.learn.outcome import show_outcome
from lm3l.app.learn.preview import run_or_preview
from lm3l.app.shell.frame import page_heading
from lm3l.app.shell.sessions import workspace
from lm3l.app.shell.widgets import download_csv, open_tab
from lm3l.study.study import with_adjusted_scores

space = workspace()
study = space.study
with st.sidebar:
    settings_controls(space)
with st.container():
    page_heading("Learn a distance that invents no order")

run = run_or_preview(space)
if run is None:
    if study.runs:
        st.subheader("Earlier runs", anchor=False)
        show_history(space)
    st.stop()

run = show_outcome(space, run)
open_tab(
    "learn-tab",
    {
        "Rows": partial(show_rows, space, run),
        "Trade-off": partial(show_trade_off, space, run),
        "Training": partial(show_training, space, run),
        "Matrix": partial(show_matrix, space, run),
        "History": partial(show_history, space),
    },
)
download_csv(
    "Download the table with its adjusted scores",
    "adjusted_scores.csv",
    partial(with_adjusted_scores, study.table, study.dataset, run),
)
