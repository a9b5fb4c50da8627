"""What surrounds every page."""

from pathlib import Path

import streamlit as st

from lm3l.core.locations import APP_FOLDER
from lm3l.core.text import counted, quoted
from lm3l.present.plots import style
from lm3l.ui.shell.workspace import workspace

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
    st.caption(
        f"{quoted(space.study.table.name)}: {counted(len(dataset), 'row')}, "
        f"{counted(len(dataset.features), 'feature')}, {len(dataset.class_names)} classes of "
        f"{quoted(dataset.target)}{edits}. "
        "Change the table or the features' roles on the Data page."
    )
    if space.state.unread:
        st.warning(
            f"{quoted(space.state.unread.name)} is not open yet; the Data page will finish that."
        )
    if space.state.unusable:
        st.warning(
            "Your last change on the Data page is not in use, so this page shows the table as it "
            f"was before. {space.state.unusable.problem}"
        )
