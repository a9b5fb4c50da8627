"""All of one visitor's work, as plain values: no thread, lock or closure."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from lm3l.core.errors import InputError
from lm3l.data.schema import Schema
from lm3l.data.source import Source
from lm3l.files.table import Table
from lm3l.playground.scene import Scene
from lm3l.study.study import Study


@dataclass(frozen=True)
class Draft:
    """A table and schema as the Data page shows them. With a `problem` they are not in use."""

    source: Source
    table: Table
    schema: Schema
    problem: InputError | None = None


@dataclass
class TypedCase:
    """What was typed over a row's values on What if, by the feature's place."""

    row: Hashable = None  # The table, its features and the row that the values belong to.
    values: dict[int, float] = field(default_factory=dict)


@dataclass
class PlaygroundState:
    scene: Scene = field(default_factory=Scene)
    address: dict[str, str] | None = None  # As last written, to tell a link from a return.
    digest: str | None = None  # Of the data set whose rows the scene's points number.


@dataclass
class State:
    study: Study
    shelf: dict[str, Study]  # Every open table by name, so that going back loses nothing.
    unread: Source | None = None  # A file that is being read, or could not be.
    unusable: Draft | None = None
    study_file: Source | None = None  # A saved study that is being opened, or could not be.
    new_cases: Source | None = None
    case: TypedCase = field(default_factory=TypedCase)
    playground: PlaygroundState = field(default_factory=PlaygroundState)
    shown: dict[str, Any] = field(default_factory=dict)  # Widgets whose value lives nowhere else.
