"""One visitor's state with their jobs and widgets, and the changes that touch all three."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import streamlit as st

from lm3l.core.errors import InputError
from lm3l.data.building import outline_schema
from lm3l.data.evidence import Evidence, gather_evidence
from lm3l.data.proposals import require_order, with_proposals
from lm3l.data.samples import samples
from lm3l.data.schema import Schema
from lm3l.data.source import Source
from lm3l.files.table import Table
from lm3l.study.first import first_study
from lm3l.study.study import Study
from lm3l.ui.shell.connection import connection_check
from lm3l.ui.shell.jobs import JobBoard
from lm3l.ui.shell.state import Draft, State

_KEY = "workspace"
_SHELVED_UPLOADS = 3


@dataclass
class Widgets:
    """What ties the state to one browser tab's widgets. See `mirrors`."""

    # By name: the number in its key, and what it shows, or None once the visitor changed that.
    mirrored: dict[str, tuple[int, object]] = field(default_factory=dict)
    handlers: dict[str, Callable[[Any], object]] = field(default_factory=dict)  # By key.
    uploads: Counter[str] = field(default_factory=Counter)  # By uploader: the files it took.
    grid_edition: int = 0


@dataclass
class Messages:
    """From a callback to the page that is drawn next."""

    grid_refusal: str = ""
    opened_study: str = ""
    roles_outcome: tuple[str, bool, str] | None = None  # Table digest, success and sentence.


class Workspace:
    def __init__(self) -> None:
        study = first_study()
        self.state = State(study, {study.source.name: study})
        self.widgets, self.messages = Widgets(), Messages()
        is_connected = connection_check()
        self.jobs = JobBoard(is_connected)
        self.experiment_jobs = JobBoard(is_connected)  # These outlast a change of table.
        self._evidence: tuple[object, dict[str, Evidence]] = (None, {})

    @property
    def study(self) -> Study:
        return self.state.study

    @property
    def draft(self) -> Draft:
        return self.state.unusable or Draft(self.study.source, self.study.table, self.study.schema)

    @property
    def uploads(self) -> list[str]:
        return [name for name in self.state.shelf if name not in samples()]

    def evidence_on(self, draft: Draft) -> dict[str, Evidence]:
        """By column, or empty while the target is not usable. A change of role reuses it."""
        schema = draft.schema
        key = (draft.table.digest, schema.target, schema.bins, schema.levels, schema.missing)
        if self._evidence[0] != key:
            self._evidence = key, {}
            with suppress(InputError):
                self._evidence = key, gather_evidence(draft.table, schema)
        return self._evidence[1]

    def switch_to(self, name: str) -> None:
        """A table that is opened for the first time takes the settings in use."""
        if name in self.state.shelf:
            self.open(self.state.shelf[name])
        elif name in samples():
            study = Study.of_sample(name)
            study.set_settings(self.study.settings)
            self.open(study)

    def open(self, study: Study) -> None:
        self.discard_draft()
        self.jobs.stop_running()
        if study is not self.study:
            self.widgets.handlers.clear()
        if study.source.name != self.study.source.name:
            self.state.new_cases = None  # They have the other table's columns.
        self.state.study = self.state.shelf[study.source.name] = study
        for name in self.uploads[:-_SHELVED_UPLOADS]:
            del self.state.shelf[name]

    def reopen(self, study: Study) -> None:
        """Open a saved study, with the Compare page set to its comparison."""
        self.open(study)
        if trial := study.experiments.get("compare"):
            plan = trial.experiment.plan
            self.state.shown |= {
                "on-benchmarks": trial.schema is None,
                "compare-distances": list(plan.distances),
                "compare-classifiers": list(plan.classifiers),
                **({} if trial.schema else {"compare-tables": list(plan.datasets)}),
            }

    def receive(self, name: str, data: bytes) -> None:
        # The browser still sends the last table's controls, and one of them would bring it back.
        self.widgets.handlers.clear()
        self.state.unread = Source(f"{name} (uploaded)" if name in samples() else name, data)

    def accept(self, source: Source, table: Table) -> None:
        """Take a file that has been read. A new version of a known table keeps its roles."""
        self.state.unread = None
        self.widgets.handlers.clear()
        known: tuple[Draft | Study, ...] = (self.draft, *self.state.shelf.values())
        twin = next((k for k in known if k.source.name == source.name), None)
        same_columns = twin is not None and twin.table.names == table.names
        schema = twin.schema if twin and same_columns else outline_schema(table, None, auto=True)[0]
        if twin and twin.table.digest != table.digest:  # Label edits name row positions.
            schema = replace(schema, edits=())
        self._try(Draft(source, table, schema))

    def edit(self, change: Callable[[Schema], Schema]) -> None:
        self._try(replace(self.draft, schema=change(self.draft.schema)))

    def tune(self, **changes: Any) -> None:
        self.jobs.stop_running()
        self.study.set_settings(replace(self.study.settings, **changes))

    def discard_draft(self) -> None:
        self.state.unread = self.state.unusable = None
        self.jobs.forget("read")

    def _try(self, draft: Draft) -> None:
        try:
            if draft.schema.proposed:
                schema = with_proposals(draft.table, draft.schema, None, self.evidence_on(draft))
                draft = replace(draft, schema=schema)
                require_order(schema, self.evidence_on(draft))
            study = self.state.shelf.get(draft.source.name)
            if study is not None and study.table.digest == draft.table.digest:
                study.set_schema(draft.schema)
            else:
                study = Study(draft.source, draft.table, draft.schema)
                study.set_settings(self.study.settings)
        except InputError as problem:
            self.state.unusable = replace(draft, problem=problem.with_traceback(None))
        else:
            self.open(study)


def has_workspace() -> bool:
    return _KEY in st.session_state


def workspace() -> Workspace:
    if not has_workspace():
        st.session_state[_KEY] = Workspace()
    found: Workspace = st.session_state[_KEY]
    return found
