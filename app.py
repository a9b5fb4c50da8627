"""The dashboard's entry point: `streamlit run app.py`."""

from pathlib import Path

import streamlit as st

from lm3l.ui.frame import apologise, dress_page
from lm3l.ui.launcher import lifespan

PAGES = Path(__file__).resolve().parent / "pages"


def main() -> None:
    dress_page()
    pages = [
        st.Page(PAGES / "data.py", title="Data"),
        st.Page(PAGES / "learn.py", title="Learn", default=True),
    ]
    st.navigation(pages, position="top").run()


app = st.App(main, lifespan=lifespan, on_script_error=apologise)
