"""What surrounds every page."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import streamlit as st

from lm3l.app.shell.sessions import workspace
from lm3l.app.shell.workspace import Workspace
from lm3l.core.locations import APP_FOLDER
from lm3l.core.text import counted, listed, quoted
from lm3l.plotting import style

_ASSETS = Path(__file__).parent / "assets"
_SAVING_SECONDS = 0.5
_MEANWHILE = "You can go on, and save the study on Export."
_COLOURS = {"before": style.BEFORE, "after": style.AFTER, "control": style.CONTROL}


def page_path(name: str) -> Path:
    return APP_FOLDER / "pages" / f"{name}.py"


def dress_page() -> None:
    st.set_page_config(page_icon=str(_ASSETS / "icon.svg"), layout="wide")
    st.logo(str(_ASSETS / "logo.svg"))
    variables = "".join(f"--{name}: {colour};" for name, colour in _COLOURS.items())
    rules = (_ASSETS / "style.css").read_text(encoding="utf-8")
    st.html(f"<style>:root {{{variables}}} {rules}</style>")


@contextmanager
def keeping_work(space: Workspace) -> Iterator[None]:
    """Saves before and after the page, and says at its top if that fails."""
    banner, dismissal = st.empty(), st.empty()
    _show_storage_news(space, banner)
    had_notices = bool(space.autosave and space.autosave.notices)
    if had_notices:  # Now, as a page that stops early draws nothing after it.
        _offer_dismissal(space, dismissal)
    space.shelf.keep()
    try:
        yield
    finally:
        space.widgets.was_changed = False
        space.shelf.keep()
    if space.autosave:
        space.autosave.settle(_SAVING_SECONDS)
        _show_storage_news(space, banner)
        if not had_notices:
            _offer_dismissal(space, dismissal)


def _offer_dismissal(space: Workspace, place: Any) -> None:
    if space.autosave and space.autosave.notices:
        place.button("Dismiss", on_click=space.autosave.notices.clear)


def _show_storage_news(space: Workspace, banner: Any) -> None:
    autosave = space.autosave
    if autosave is None or not (autosave.problem or autosave.notices):
        banner.empty()
        return
    news = (
        [f"**Your work is not being kept.** {autosave.problem} {_MEANWHILE}"]
        if autosave.problem
        else []
    )
    banner.warning("\n\n".join([*news, *dict.fromkeys(autosave.notices)]))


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
