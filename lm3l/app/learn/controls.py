"""LM3L's settings."""

from dataclasses import asdict

import streamlit as st

from lm3l.app.shell.controls import setting_controls
from lm3l.app.shell.workspace import Workspace
from lm3l.learners.settings import PAPER
from lm3l.study.first import OPENING_SETTINGS


def settings_controls(space: Workspace) -> None:
    settings = space.study.settings
    is_papers = settings == PAPER
    st.button(
        "Back to the opening values" if is_papers else "Reset to the paper's values",
        on_click=lambda: space.tune(**asdict(OPENING_SETTINGS if is_papers else PAPER)),
        width="stretch",
    )
    in_play = settings.in_play(has_free_features=not space.study.dataset.directions.all())
    setting_controls(in_play, settings, space.tune)
