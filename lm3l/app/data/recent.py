"""The visitor's kept work: to reopen, rename or forget."""

import time
from functools import partial
from typing import Any

import streamlit as st

from lm3l.app.shell.mirrors import mirror
from lm3l.app.shell.sessions import drop_closed_tabs
from lm3l.app.shell.shelf import SHELVED_UPLOADS
from lm3l.app.shell.workspace import Workspace
from lm3l.core.errors import InputError
from lm3l.core.text import counted, quoted
from lm3l.study.store import Listed

_ROWS_IN_VIEW, _LONGEST_TITLE = 5, 100
_SPANS = (("day", 86_400), ("hour", 3_600), ("minute", 60))


def recent_work(space: Workspace) -> None:
    if space.autosave is None:
        st.caption(
            "**Work is not kept here.** A reload drops it, and only your last "
            f"{SHELVED_UPLOADS} uploads stay open, so save the study on Export."
        )
        return
    store = space.autosave.store
    space.autosave.settle(0.5)
    entries = {entry.id: entry for entry in store.entries()}
    days = counted(store.keeping.days, "day")
    terms = (
        f"Your work is saved as you go, for this browser only, up to "
        f"{store.keeping.megabytes:,} MB. "
        f"All of it is deleted after {days} without a visit."
    )
    if not entries:
        st.caption(terms)
        return
    current = space.autosave.entry_of(space.state.work)
    with st.expander(f"Recent work, kept for {days} after your last visit", key="recent-work"):
        height: Any = 300 if len(entries) > _ROWS_IN_VIEW else "content"
        with st.container(height=height, border=False, gap="xsmall"):
            for entry in entries.values():
                _show_entry(space, entry, is_open=entry.id == current)
        st.caption(f"{terms} It now takes {store.size() / 2**20:,.1f} MB.")


def _show_entry(space: Workspace, entry: Listed, *, is_open: bool) -> None:
    facts = "damaged, and set aside"
    if latest := entry.latest:
        when = "open now" if is_open else _ago(entry.used_at)
        facts = f"{counted(latest.rows, 'row')}, {counted(latest.runs, 'run')}, {when}"
    words, buttons = st.columns([3, 2], vertical_alignment="center", gap="xsmall")
    words.markdown(f"{quoted(entry.title)} :gray[{facts}]")
    with buttons.container(horizontal=True, horizontal_alignment="right"):
        cannot_open = is_open or latest is None
        st.button(
            "Open",
            f"open-{entry.id}",
            on_click=space.open_kept,
            args=(entry.id,),
            disabled=cannot_open,
        )
        with st.popover("Rename", key=f"rename-{entry.id}"):
            rename = partial(_rename, space, entry.id)
            mirror(
                st.text_input,
                "New name",
                f"title-{entry.id}",
                entry.title,
                rename,
                max_chars=_LONGEST_TITLE,
            )
        with st.popover("Forget", key=f"forget-{entry.id}"):
            st.markdown("This deletes the table and all the work on it from the server.")
            st.button(
                "Forget it for good", f"really-{entry.id}", on_click=_forget, args=(space, entry.id)
            )


def _ago(moment: float) -> str:
    """The server does not know the visitor's time zone."""
    seconds = time.time() - moment
    spans = (f"{counted(int(seconds // n), unit)} ago" for unit, n in _SPANS if seconds >= n)
    return next(spans, "just now")


def _rename(space: Workspace, entry: str, title: str) -> None:
    assert space.autosave
    try:
        space.autosave.store.rename(entry, title.strip())
    except InputError:
        space.autosave.notices.append("The new name could not be written to the disk.")


def _forget(space: Workspace, entry: str) -> None:
    assert space.autosave
    drop_closed_tabs()
    try:
        space.forget(entry)
    except OSError as error:
        space.autosave.notices.append(f"That work could not be deleted ({error.strerror}).")
