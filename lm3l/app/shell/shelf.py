"""The tables that a visitor has open, and their way to and from the disk."""

import logging

import msgspec

from lm3l.app.shell.autosave import Autosave
from lm3l.app.shell.jobs import JobBoard
from lm3l.app.shell.state import State, TypedCase, Work, choices_for
from lm3l.core.errors import InputError
from lm3l.core.estimators import load_estimators
from lm3l.core.text import quoted
from lm3l.io.writing import unused_name
from lm3l.preprocessing.sources import FIRST_SAMPLE, samples
from lm3l.study.store import Bookmark
from lm3l.study.study import Study

SHELVED_UPLOADS = 3


class Shelf:
    """Work leaves memory only once Recent work can bring it back, or if nothing is kept at all."""

    def __init__(self, state: State, autosave: Autosave | None, experiments: JobBoard) -> None:
        self._state, self._autosave, self._experiments = state, autosave, experiments

    @property
    def uploads(self) -> list[str]:
        return [name for name in self._state.shelf if name not in samples()]

    def bring_forward(self, study: Study) -> None:
        """Other work on a file of the same name stays, under a name of its own."""
        self.keep()
        name, works = study.source.name, self._state.shelf
        known = next((other for other, work in works.items() if work.study is study), None)
        self._state.work = works.pop(known) if known else Work(study)
        if (namesake := works.pop(name, None)) and not self._lets_go_of(namesake):
            works[unused_name(f"{name}, earlier", works)] = namesake
        works[name] = self._state.work
        for other in self.uploads[:-SHELVED_UPLOADS]:
            if self._autosave is None or self._lets_go_of(works[other]):
                del works[other]

    def keep(self) -> None:
        """Has the open work saved."""
        work, autosave = self._state.work, self._autosave
        if autosave is None or work.is_untouched:
            return
        work.first_choices = None
        if autosave.entry_of(work) is None:
            name = work.study.source.name
            is_first_of_a_sample = name in samples() and self.kept_sample(name) is None
            autosave.follow(
                work, Bookmark(f"sample-{name}") if is_first_of_a_sample else Bookmark()
            )
        autosave.request(work, self._state.shown)

    def kept_sample(self, name: str) -> str | None:
        entries = self._autosave.store.entries() if self._autosave else []
        return next((entry.id for entry in entries if entry.id == f"sample-{name}"), None)

    def open_kept(self, entry: str) -> bool:
        """From memory or else from the disk. A notice says why, if that fails."""
        assert self._autosave
        if work := self._work_of(entry):
            self.bring_forward(work.study)
            return True
        try:
            load_estimators()
            loaded = self._autosave.store.load(entry)
            case = msgspec.convert(loaded.revision.case, TypedCase, str_keys=True)
        except InputError as problem:
            self._autosave.notices.append(str(problem))
            return False
        except Exception:  # Whatever is wrong with one entry, the app must open.
            logging.getLogger(__name__).exception("Kept work could not be opened")
            self._autosave.notices.append(
                "Some kept work could not be opened; the terminal says why."
            )
            return False
        if not loaded.is_latest:
            name = quoted(loaded.study.table.name)
            self._autosave.notices.append(
                f"The last save of {name} is damaged, so this is the one before."
            )
        work = self._state.shelf[unused_name(entry, self._state.shelf)] = Work(loaded.study, case)
        self._autosave.follow(work, loaded.bookmark)
        self.bring_forward(work.study)
        self._state.shown = choices_for(loaded.study.experiments) | loaded.revision.shown
        return True

    def forget(self, entry: str) -> bool:
        """Says whether it was the open work, which the first sample then replaces."""
        assert self._autosave
        state, work = self._state, self._work_of(entry)
        if work:
            self._autosave.drop(work)
        self._autosave.store.forget(entry)
        state.shelf = {name: other for name, other in state.shelf.items() if other is not work}
        if work is not state.work:
            return False
        state.work = state.shelf.setdefault(FIRST_SAMPLE, Work.first())
        state.shown, state.new_cases = {}, None
        return True

    def _lets_go_of(self, work: Work) -> bool:
        if any(self._experiments.is_running(t.experiment) for t in work.study.experiments.values()):
            return False
        return work.is_untouched or bool(self._autosave and self._autosave.release(work))

    def _work_of(self, entry: str) -> Work | None:
        assert self._autosave
        return next(
            (w for w in self._state.shelf.values() if self._autosave.entry_of(w) == entry), None
        )
