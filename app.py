"""The dashboard's entry point: `streamlit run app.py`."""

import streamlit as st
from starlette.middleware import Middleware

from lm3l.app.shell.identity import Identity
from lm3l.app.shell.launcher import apologise, lifespan, load_first_page, page_drawn
from lm3l.core.estimators import load_estimators


def main() -> None:
    load_first_page()  # Not above, where it would hold up the server's start.
    from lm3l.app.shell.frame import TASKS, dress_page, page_path
    from lm3l.app.shell.jobs import TURNS
    from lm3l.app.shell.sessions import has_workspace, keeping_work

    pages = {
        task: [
            st.Page(page_path(name), title=title, default=name == "learn")
            for name, title in titles.items()
        ]
        for task, titles in TASKS.items()
    }
    page = st.navigation(pages, position="top")
    dress_page(page.title)
    if page.url_path or has_workspace():  # A visit to Learn opens on a finished run.
        load_estimators()
    try:
        with TURNS.urgent(), keeping_work():
            page.run()
    finally:
        page_drawn.set()


app = st.App(main, lifespan=lifespan, middleware=[Middleware(Identity)], on_script_error=apologise)
