"""The dashboard's entry point: `streamlit run app.py`."""

import streamlit as st

from lm3l.ui.frame import apologise, dress_page, page_path
from lm3l.ui.launcher import lifespan


def main() -> None:
    dress_page()
    pages = [
        st.Page(page_path("data"), title="Data"),
        st.Page(page_path("learn"), title="Learn", default=True),
        st.Page(page_path("playground"), title="Playground"),
    ]
    st.navigation(pages, position="top").run()


app = st.App(main, lifespan=lifespan, on_script_error=apologise)
