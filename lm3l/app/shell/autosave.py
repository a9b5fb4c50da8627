"""Saving a visitor's work as it changes, on a thread that no page waits for."""

import logging
import threading
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from typing import Any, NamedTuple

import msgspec
import numpy as np

from lm3l.app.shell.state import Work
from lm3l.core.errors import InputError
from lm3l.core.text import quoted
from lm3l.study.store import Bookmark, Overtaken, Store
from lm3l.study.study import Study

_SAVERS = ThreadPoolExecutor(2, thread_name_prefix="lm3l-save")
_FORKED = (
    "{} was changed or forgotten in another tab, so this tab's version is now kept apart. "
    "Recent work, on the Data page, lists it."
)


class _Snapshot(NamedTuple):
    study: Study
    case: dict[str, Any]
    shown: dict[str, Any]


class Autosave:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.problem = ""  # Why the latest work is not on disk.
        self.notices: list[str] = []  # Shown until they are dismissed.
        self._bookmarks: dict[Work, Bookmark] = {}
        self._latest: dict[Work, _Snapshot] = {}
        self._unsaved: dict[Work, None] = {}  # A set that another thread may add to.
        self._open: Work | None = None
        self._being_saved: Work | None = None
        self._saving = threading.Lock()
        self._last_save: Future[None] | None = None

    @property
    def has_unsaved_work(self) -> bool:
        return bool(self._unsaved or self._being_saved)

    def entry_of(self, work: Work) -> str | None:
        return self._bookmarks[work].id if work in self._bookmarks else None

    def follow(self, work: Work, bookmark: Bookmark) -> None:
        self._bookmarks[work] = bookmark

    def request(self, work: Work, shown: dict[str, Any]) -> None:
        """Call from the page's thread, where the study cannot change halfway."""
        self._open = work
        plain = partial(msgspec.to_builtins, str_keys=True, enc_hook=np.generic.item)
        case = plain(work.case) if work.case.values else {}
        self._latest[work] = _Snapshot(work.study.snapshot(), case, plain(shown))
        self.save_again(work)

    def save_again(self, work: Work) -> None:
        """For an experiment's new results, from any thread."""
        if work in self._latest:
            self._unsaved[work] = None
            self._last_save = _SAVERS.submit(self._save_all)

    def settle(self, seconds: float | None = None) -> None:
        if self._last_save:
            wait([self._last_save], seconds)

    def release(self, work: Work) -> bool:
        """Lets go of work that is safe on disk, and says whether it was."""
        if work in self._unsaved or work is self._being_saved or work not in self._bookmarks:
            return False
        del self._bookmarks[work]
        self._latest.pop(work, None)
        return True

    def drop(self, work: Work) -> None:
        """Lets go of it, saved or not."""
        with self._saving:
            self._unsaved.pop(work, None)
            self.release(work)

    def _save_all(self) -> None:
        with self._saving:
            problem = ""
            for work in list(self._unsaved):
                self._being_saved = work
                del self._unsaved[work]
                if reason := self._save(work):
                    self._unsaved[work], problem = None, reason
            self.problem, self._being_saved = problem, None

    def _save(self, work: Work) -> str:
        snapshot = self._latest[work]
        try:
            try:
                self.store.save(self._bookmarks[work], *snapshot)
            except Overtaken:
                self._bookmarks[work] = Bookmark()
                self.notices.append(_FORKED.format(quoted(snapshot.study.table.name)))
                self.store.save(self._bookmarks[work], *snapshot)
            if work is self._open:
                self.store.mark_used(self._bookmarks[work].id)
        except (OSError, InputError) as error:
            cause = error.__cause__ or error
            return (
                f"The disk refused it ({cause.strerror})."
                if isinstance(cause, OSError)
                else str(error)
            )
        except Exception:
            logging.getLogger(__name__).exception("Autosave failed")
            return "That is a fault in lm3l, and the terminal has the details."
        return ""
