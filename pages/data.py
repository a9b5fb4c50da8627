"""Data: the table, its target, and each feature's role."""

import streamlit as st

from lm3l.study.wording import ties_sentence
from lm3l.ui.data.counts import live_counts
from lm3l.ui.data.features import choose_gap_handling, mark_features
from lm3l.ui.data.source import choose_table
from lm3l.ui.data.target import choose_target
from lm3l.ui.frame import page_path
from lm3l.ui.state import workspace

space = workspace()
st.title("Your table, and which way each feature points", anchor=False)
counts = live_counts(space)
with st.container():
    choose_table(space)
choose_target(space)
with st.container():
    choose_gap_handling(space)
mark_features(space)
if counts is not None:
    st.caption(ties_sentence(counts))
    st.page_link(page_path("learn"), label="Next: learn a distance for this table →")
