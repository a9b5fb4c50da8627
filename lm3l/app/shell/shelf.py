"""The tables that a visitor has open, and saving them on a thread that no page waits for."""

import logging
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress

from lm3l.app.shell.jobs import JobBoard
from lm3l.app.shell.state import State, choices_for, choices_in
from lm3l.core.errors import InputError
from lm3l.core.estimators import load_estimators
from lm3l.core.text import quoted
from lm3l.io.table import Table
from lm3l.io.writing import unused_name
from lm3l.preprocessing.sources import FIRST_SAMPLE, samples
from lm3l.study.carrying import are_alike
from lm3l.study.first import first_study
from lm3l.study.store import Entry, Overtaken, Store, Work
from lm3l.study.study import Study

SHELVED_UPLOADS = 3


class Shelf:
    """Work leaves memory only once the store can bring it back, or if there is no store.

    What fails becomes a notice or a `problem`, so that the pages always open.
    """

    def __init__(self, store: Store | None, jobs: JobBoard) -> None:
        self.store, self._jobs = store, jobs
        self.notices: list[str] = []  # Shown until they are dismissed.
        self._saver = ThreadPoolExecutor(1, "lm3l-save")  # One thread keeps the saves in order.
        self._saves: dict[Work, Future[None]] = {}  # The last of each.
        self._failures: dict[Work, str] = {}  # Why the last save that ended failed, if it did.
        self._untouched: dict[Work, object] = {}  # The first sample, with its choices on opening.
        work = self._first_sample()
        self.state = State(work, {FIRST_SAMPLE: work})

    @property
    def uploads(self) -> list[str]:
        return [name for name in self.state.shelf if name not in samples()]

    @property
    def problem(self) -> str:
        """Why some work is not on the disk, if a save has failed."""
        return next(iter(list(self._failures.values())), "")

    @property
    def has_unsaved_work(self) -> bool:
        return not all(map(self._is_saved, list(self._saves)))

    def is_untouched(self, work: Work) -> bool:
        """Tell whether it is the first sample, and has only been looked at."""
        return work in self._untouched and self._untouched[work] == choices_in(work)

    def can_resume(self) -> bool:
        """Tell whether a new tab should go on from here, rather than from newer work on disk."""
        work: Work | None = self.state.work
        if self.store is None or self.has_unsaved_work or self.state.unread or self.state.unusable:
            return True
        with suppress(InputError):
            if self.is_untouched(self.state.work) and (entries := self.store.entries()):
                work = self._work_of(entries[0].id)
            return work is not None and self.store.is_up_to_date(work)
        return True

    def bring_forward(self, study: Study) -> None:
        """Make a study the open one. Other work of the same name stays, under another."""
        self.keep()
        name, works = study.source.name, self.state.shelf
        known = next((other for other, work in works.items() if work.study is study), None)
        self.state.work = works.pop(known) if known else Work(study)
        if (namesake := works.pop(name, None)) and not self._lets_go_of(namesake):
            works[unused_name(f"{name}, earlier", works)] = namesake
        works[name] = self.state.work
        for other in self.uploads[:-SHELVED_UPLOADS]:
            if self.store is None or self._lets_go_of(works[other]):
                del works[other]

    def keep(self) -> None:
        """Have the open work saved, and any whose save failed. Call it from the page's thread."""
        work = self.state.work
        if self.store and not self.is_untouched(work):
            self._untouched.pop(work, None)
            work.take_snapshot(self.state.shown)
        for due in dict.fromkeys([*self._failures, work]):
            self.save_again(due)

    def save_again(self, work: Work) -> None:
        """Have the work's last snapshot saved. Any thread may call it, as an experiment does."""
        if work.snapshot:
            self._saves[work] = self._saver.submit(self._save, work)

    def settle(self, seconds: float | None = None) -> None:
        """Wait for the saves that are under way."""
        wait(list(self._saves.values()), seconds)

    def entries(self) -> list[Entry]:
        with self._as_notice("Your kept work could not be listed."):
            return self.store.entries() if self.store else []
        return []

    def kept_sample(self, name: str) -> str | None:
        """Find the entry in which a sample was last used."""
        entries = self.entries() if name in samples() else []
        return next((entry.id for entry in entries if entry.name == name), None)

    def kept_like(self, table: Table) -> Study | None:
        """Find the latest kept upload with like columns. Work that fails to open is passed over."""
        for entry in (entry for entry in self.entries() if entry.name not in samples()):
            with suppress(InputError):
                if self.store and are_alike(*self.store.columns_of(entry.id), table):
                    load_estimators()
                    return self.store.load(entry.id)[0].study
        return None

    def gather(self) -> None:
        with self._as_notice("Your earlier work is safe, but could not be brought over yet."):
            if self.store:
                self.store.gather()

    def open_kept(self, entry: str) -> bool:
        """Open an entry from memory, or else from the disk, and say whether that worked."""
        assert self.store
        with self._as_notice("Some kept work was not opened, and is left as it is."):
            work = self._work_of(entry)
            if work and (not self._is_saved(work) or self.store.is_up_to_date(work)):
                self.bring_forward(work.study)
                return True
            load_estimators()
            loaded, shown = self.store.load(entry)
            self._take_off(work)  # It is out of date.
            self.state.shelf[unused_name(entry, self.state.shelf)] = loaded
            self.bring_forward(loaded.study)
            self.state.shown = choices_for(loaded.study.experiments) | shown
            return True
        return False

    def rename(self, entry: str, title: str) -> None:
        assert self.store
        with self._as_notice("That work was not renamed."):
            self.store.rename(entry, title.strip())

    def forget(self, entry: str) -> bool:
        """Delete an entry, and say whether it was the open work, which a sample then replaces."""
        assert self.store
        state, work = self.state, self._work_of(entry)
        with self._as_notice("That work was not deleted."):
            self._saver.submit(self._delete, entry, work).result()
            self._take_off(work)
            if work is state.work:
                state.work = state.shelf.get(FIRST_SAMPLE) or self._first_sample()
                state.shelf[FIRST_SAMPLE], state.shown, state.new_cases = state.work, {}, None
                return True
        return False

    def _first_sample(self) -> Work:
        work = Work(first_study())
        self._untouched = {work: choices_in(work)}
        return work

    def _work_of(self, entry: str) -> Work | None:
        return next((work for work in self.state.shelf.values() if work.id == entry), None)

    def _take_off(self, work: Work | None) -> None:
        self.state.shelf = {name: w for name, w in self.state.shelf.items() if w is not work}

    def _is_saved(self, work: Work) -> bool:
        save = self._saves.get(work)
        return save.done() and work not in self._failures if save else work.stored is not None

    def _lets_go_of(self, work: Work) -> bool:
        if any(self._jobs.is_running(t.experiment) for t in work.study.experiments.values()):
            return False
        if not (self.is_untouched(work) or self._is_saved(work)):
            return False
        self._saves.pop(work, None)
        return True

    def _save(self, work: Work) -> None:
        assert self.store
        try:
            if work.snapshot:  # Or it was forgotten meanwhile.
                self.store.save(work)
        except Overtaken:
            work.part_from_entry()
            self.notices.append(
                f"{quoted(work.study.table.name)} was changed or forgotten in another tab, so this "
                "tab's version is now kept apart. Recent work, on the Data page, lists it."
            )
            self._save(work)
        except Exception as error:
            self._failures[work] = _reason(error)
        else:
            self._failures.pop(work, None)

    def _delete(self, entry: str, work: Work | None) -> None:
        assert self.store
        self.store.forget(entry)
        if work:
            work.snapshot = None
            self._saves.pop(work, None)
            self._failures.pop(work, None)

    @contextmanager
    def _as_notice(self, outcome: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if (notice := f"{outcome} {_reason(error)}") not in self.notices:
                self.notices.append(notice)


def _reason(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError):
        return "The server ran out of memory; try again when it is less busy."
    logging.getLogger(__name__).error("Keeping work failed", exc_info=error)
    return "That is a fault in lm3l, and the terminal has the details."
