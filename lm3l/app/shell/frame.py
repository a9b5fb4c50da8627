"""What surrounds every page."""

from pathlib import Path

import streamlit as st

from lm3l.app.shell.sessions import workspace
from lm3l.core.locations import APP_FOLDER
from lm3l.core.text import counted, listed, quoted
from lm3l.plotting import style

_ASSETS = Path(__file__).parent / "assets"
_COLOURS = {"before": style.BEFORE, "after": style.AFTER, "control": style.CONTROL}


def page_path(name: str) -> Path:
    return APP_FOLDER / "pages" / f"{name}.py"


def dress_page() -> None:
    st.set_page_config(page_icon=str(_ASSETS / "icon.svg"), layout="wide")
    st.logo(str(_ASSETS / "logo.svg"))
    variables = "".join(f"--{name}: {colour};" for name, colour in _COLOURS.items())
    rules = (_ASSETS / "style.css").read_text(encoding="utf-8")
    st.html(f"<style>:root {{{variables}}} {rules}</style>")


def page_heading(title: str, *, about_the_table: bool = True) -> None:
    """The title, and which table the page is about."""
    space = workspace()
    dataset = space.study.dataset
    st.title(title, anchor=False)
    if not about_the_table:
        return
    changed = int((dataset.y != dataset.given_y).sum())
    edits = f", with {counted(changed, 'label')} changed on the Clashes page" if changed else ""
    criteria = space.study.schema.criteria_in_use
    rest = len(dataset.features) - len(criteria)
    others = f", out of {len(dataset.features)} features" if rest else ""
    st.caption(
        f"{quoted(space.study.table.name)}: {counted(len(dataset), 'row')}, "
        f"{len(dataset.class_names)} classes of {quoted(dataset.target)}{edits}. Rows are compared "
        f"on {listed(criteria, 4)}{others}."
    )
    if space.state.unread:
        st.warning(
            f"{quoted(space.state.unread.name)} is not open yet; the Data page will finish that."
        )
    if space.state.unusable:
        st.warning(
            "Your last change to the table or its features is not in use, so this page shows it as "
            f"it was before. {space.state.unusable.problem}"
        )
        st.button("Undo that change", on_click=space.discard_draft)
