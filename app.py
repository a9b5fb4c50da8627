"""The dashboard's entry point: `streamlit run app.py`."""

import streamlit as st

from lm3l.ui.shell.frame import apologise, dress_page, page_path
from lm3l.ui.shell.launcher import lifespan


def main() -> None:
    dress_page()
    pages = [
        st.Page(page_path("data"), title="Data"),
        st.Page(page_path("learn"), title="Learn", default=True),
        st.Page(page_path("clashes"), title="Clashes"),
        st.Page(page_path("what_if"), title="What if"),
        st.Page(page_path("compare"), title="Compare"),
        st.Page(page_path("tune"), title="Tune"),
        st.Page(page_path("playground"), title="Playground"),
        st.Page(page_path("export"), title="Export"),
    ]
    st.navigation(pages, position="top").run()


app = st.App(main, lifespan=lifespan, on_script_error=apologise)
