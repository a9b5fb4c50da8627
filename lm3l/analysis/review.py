"""The rows that are worth a second look, with a reason for each."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from lm3l.analysis.rules import Rule, RuleFinder
from lm3l.analysis.suspects import expected_heights, suspicion_of, units_of
from lm3l.core.errors import InputError
from lm3l.core.progress import in_steps, stage
from lm3l.core.text import quoted
from lm3l.data.dataset import Dataset, prepare
from lm3l.files.columns import word_column
from lm3l.fitting.costs import counting_seconds
from lm3l.numerics.arrays import Flags, Floats, Integers, with_gaps
from lm3l.order.pairs import count_ranked

MOST_EXPLAINED = 500
_CLEAR_SUSPICION = 3.5  # With normal noise, one row in two hundred passes this.


@dataclass(frozen=True, eq=False)
class Review:
    """Of the labels in the file, so that the list holds still while it is worked through."""

    dataset: Dataset
    group: str | None
    heights: Floats  # By row: the expected class rank, as a real number.
    suspicion: Floats
    stands_out: Flags
    rules: dict[int, Rule | None]  # For the rows that were searched.

    @property
    def expected(self) -> Integers:
        return self.heights.round().astype(np.int64)

    @property
    def ranked(self) -> Integers:
        return np.argsort(-self.suspicion, kind="stable")


def review_key(dataset: Dataset, group: str | None) -> Hashable:
    return dataset.table.digest, repr(replace(dataset.schema, edits=())), group


def review(dataset: Dataset, group: str | None = None) -> Review:
    if dataset.schema.edits:
        dataset = prepare(dataset.table, replace(dataset.schema, edits=()))
    with stage(0, 0.8, "predicting each row from the others"):
        heights = heights_for(dataset, group)
    suspicion = suspicion_of(dataset.y, heights)
    with stage(0.8, 0.85):
        counts = count_ranked(dataset.recorded(), dataset.y, dataset.trends)
    least_miss = min(1.0, 0.8 * dataset.y.max())
    if counts.clashing + counts.inseparable == 0:
        # The labels keep the order, so a miss is the models' own, or probably so if it is sparse.
        least_miss = min(1.5, 0.9 * dataset.y.max()) if counts.is_sparse else np.inf
    stands_out = (np.abs(dataset.y - heights) >= least_miss) & (suspicion >= _CLEAR_SUSPICION)
    found = Review(dataset, group, heights, suspicion, stands_out, {})
    expected, finder = found.expected, RuleFinder(dataset)
    rows = found.ranked[(expected != dataset.y)[found.ranked]][:MOST_EXPLAINED].tolist()
    with stage(0.85, 1, "looking for reasons"):
        rules = in_steps(lambda row: finder.rule_for(row, expected[row]), rows)
    return replace(found, rules=dict(zip(rows, rules, strict=True)))


def heights_for(dataset: Dataset, group: str | None, without: str | None = None) -> Floats:
    """`without` names a column that the models must not see."""
    encoder = dataset.encoder
    seen = np.array([dataset.features[column.source].name != without for column in encoder.columns])
    X = np.where(seen, with_gaps(dataset.X, encoder.gaps(dataset.values)), 0.0)
    units = group_units(dataset, group)
    return expected_heights(X, dataset.y, dataset.trends, units, np.random.RandomState(0))


def group_units(dataset: Dataset, group: str | None) -> Integers:
    if group is None:
        return np.arange(len(dataset))
    column = dataset.table[group]
    if column.name == dataset.target:
        raise InputError(f"{quoted(group)} is the target; choose another column.", "--group")
    # As words, since a long identifier loses digits as a number.
    return units_of(word_column(column.name, column.text).values[dataset.rows])


def recurring_names(dataset: Dataset) -> list[str]:
    """The columns that could name a firm or a person with several rows."""
    rows = len(dataset.table)
    return [
        c.name
        for c in dataset.table.columns
        if c.name != dataset.target and 1 < c.distinct < rows - c.gaps
    ]


def review_seconds(dataset: Dataset) -> float:
    return (
        1
        + 5e-6 * min(dataset.X.size, 3_000_000)
        + 4e-7 * dataset.X.size
        + counting_seconds(dataset)
    )
