"""Which workspace a browser tab gets: the one it had before a reload, or one from the disk."""

import threading
import time
from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache

import streamlit as st

from lm3l.app.shell.connection import connection_check
from lm3l.app.shell.identity import visitor_in
from lm3l.app.shell.workspace import Widgets, Workspace
from lm3l.core.estimators import load_estimators
from lm3l.study.keeping import Keeping
from lm3l.study.store import Store

_KEY, _TAB = "workspace", "tab"
_IDLE_SECONDS, _IDLE_UNSAVED_SECONDS = 600, 24 * 3600


@dataclass(eq=False)
class _Tab:
    visitor: str
    space: Workspace
    seen_at: float = field(default_factory=time.monotonic)
    is_taken_over: bool = False


_tabs: list[_Tab] = []
_tabs_lock = threading.Lock()


def has_workspace() -> bool:
    return _KEY in st.session_state


def workspace() -> Workspace:
    """A tab that slept while another took its workspace over gets a new one."""
    tab = st.session_state.get(_TAB)
    if not has_workspace() or (tab and tab.is_taken_over):
        st.session_state[_KEY], st.session_state[_TAB] = _attach()
    elif tab:
        tab.seen_at = time.monotonic()
    found: Workspace = st.session_state[_KEY]
    return found


def drop_closed_tabs() -> None:
    """Of this visitor, so that forgotten work cannot come back from memory."""
    visitor = visitor_in(st.context.cookies)
    with _tabs_lock:
        for tab in _closed_tabs(visitor):
            _remove(tab)


def _attach() -> tuple[Workspace, _Tab | None]:
    keeping, visitor = Keeping.from_environment(), visitor_in(st.context.cookies)
    if keeping is None or visitor is None:
        space = Workspace()
        space.is_connected = connection_check()
        return space, None
    with _tabs_lock:
        _drop_idle_tabs()
        if closed := max(_closed_tabs(visitor), key=lambda tab: tab.seen_at, default=None):
            _remove(closed)
    if closed:
        load_estimators()
        space = closed.space
        space.widgets = Widgets()
    else:
        _drop_expired(keeping, date.today())
        space = Workspace(Store(keeping, visitor))
    space.is_connected = connection_check()
    tab = _Tab(visitor, space)
    with _tabs_lock:
        _tabs.append(tab)
    return space, tab


def _closed_tabs(visitor: str | None) -> list[_Tab]:
    return [tab for tab in _tabs if tab.visitor == visitor and not tab.space.is_connected()]


def _remove(tab: _Tab) -> None:
    tab.is_taken_over = True
    _tabs.remove(tab)


def _drop_idle_tabs() -> None:
    for tab in list(_tabs):
        is_unsaved = tab.space.autosave and tab.space.autosave.has_unsaved_work
        patience = _IDLE_UNSAVED_SECONDS if is_unsaved else _IDLE_SECONDS
        if time.monotonic() - tab.seen_at > patience and not tab.space.is_connected():
            _remove(tab)


@lru_cache(1)
def _drop_expired(keeping: Keeping, today: date) -> None:
    """Once a day."""
    keeping.drop_expired()
