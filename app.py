"""The dashboard's entry point: `streamlit run app.py`."""

import streamlit as st
from starlette.middleware import Middleware

from lm3l.app.shell.identity import Identity
from lm3l.app.shell.launcher import apologise, lifespan, load_first_page, page_drawn
from lm3l.core.estimators import load_estimators


def main() -> None:
    load_first_page()  # Not above, where it would hold up the server's start.
    from lm3l.app.shell.frame import dress_page, page_path
    from lm3l.app.shell.jobs import TURNS
    from lm3l.app.shell.sessions import has_workspace, keeping_work

    dress_page()
    pages = [
        st.Page(page_path("data"), title="Data"),
        st.Page(page_path("learn"), title="Learn", default=True),
        st.Page(page_path("clashes"), title="Clashes"),
        st.Page(page_path("validate"), title="Validate"),
        st.Page(page_path("what_if"), title="What if"),
        st.Page(page_path("scorecard"), title="Scorecard"),
        st.Page(page_path("monitor"), title="Next period"),
        st.Page(page_path("compare"), title="Compare"),
        st.Page(page_path("tune"), title="Tune"),
        st.Page(page_path("playground"), title="Playground"),
        st.Page(page_path("export"), title="Export"),
    ]
    page = st.navigation(pages, position="top")
    if page.url_path or has_workspace():  # A visit to Learn opens on a finished run.
        load_estimators()
    try:
        with TURNS.urgent(), keeping_work():
            page.run()
    finally:
        page_drawn.set()


app = st.App(main, lifespan=lifespan, middleware=[Middleware(Identity)], on_script_error=apologise)
