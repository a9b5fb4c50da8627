"""What a study file holds, declared once for writing and reading. See docs/study-file.md."""

from typing import Annotated, Any

from msgspec import Meta, Struct, field

from lm3l.evaluation.error_rate import MeanErrors
from lm3l.io.table import Faults, Kind, ReadOptions
from lm3l.learners.settings import Settings
from lm3l.model.advice import Limit
from lm3l.model.editing import CardLog
from lm3l.model.saving import ModelFile
from lm3l.order.pairs import Count, PairCounts
from lm3l.preprocessing.schema import Schema

FORMAT = "lm3l study"
MANIFEST, TABLE, SOURCE = "study.json", "table.parquet", "source.bin"
MAPS = "maps/{}.npy"  # By training.

Index = Annotated[int, Meta(ge=0)]  # In one of the manifest's lists.


class SavedSource(Struct):
    name: str
    options: ReadOptions


class SavedColumn(Struct):
    name: str
    kind: Kind
    levels: tuple[str, ...]
    has_declared_order: bool
    unit: str
    faults: Faults | None


class SavedTable(Struct):
    reading: ReadOptions
    digest: str
    sheets: tuple[str, ...]
    notices: tuple[str, ...]
    columns: list[SavedColumn]


class SavedTraining(Struct):
    losses: tuple[float, ...]
    rates: tuple[float, ...]
    undone: tuple[bool, ...]
    best_epoch: int
    notices: tuple[str, ...]
    seconds: float
    epochs: list[Index]  # Those whose maps are stored.
    why_nothing: str = ""


class SavedFate(Struct):
    after: PairCounts
    consistent_kept: Count
    clashes_kept: Count


class SavedRun(Struct):
    number: int
    settings: Settings
    epoch: int
    before: PairCounts
    fate: SavedFate
    control: SavedFate
    errors: MeanErrors | None
    schema: Index
    training: Index


class SavedComparison(Struct):
    tables: list[str]
    distances: tuple[str, ...]
    classifiers: tuple[str, ...]
    settings: Settings
    records: list[dict[str, str | float | None]]
    schema: Index | None  # None for the benchmark sets.


class SavedSweep(Struct):
    grids: dict[str, tuple[int | float, ...]]
    settings: Settings
    results: list[tuple[Index, Index, list[dict[str, str | int | float | None]]]]
    schema: Index


class Heading(Struct):
    """What every version begins with."""

    format: str
    version: Annotated[int, Meta(ge=1)]


class Manifest(ModelFile, kw_only=True):
    """All of a study but its cells and arrays. The model's keys are those of a saved model."""

    source: SavedSource
    table: SavedTable
    schemas: list[Schema]
    schema: Index
    settings: Settings
    chosen_epoch: int | None
    classifier: str
    classifier_parameters: dict[str, int | float]
    runs: list[SavedRun]
    trainings: list[SavedTraining]
    comparison: SavedComparison | None
    sweep: SavedSweep | None = None
    limits: dict[str, Limit] = field(default_factory=dict)
    card_logs: tuple[CardLog, ...] = ()


def recast(record: Any, kind: Any, **others: Any) -> Any:
    """A `kind` with the fields of `record` that it shares, and these others."""
    shared = (name for name in kind.__annotations__ if name not in others)
    return kind(**{name: getattr(record, name) for name in shared}, **others)
