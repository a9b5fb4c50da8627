"""The rows that are worth a second look, with a reason for each."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from lm3l._numerics.arrays import Flags, Floats, Integers, with_gaps
from lm3l.analysis.rules import Rule, RuleFinder
from lm3l.analysis.suspects import expected_heights, suspicion_of
from lm3l.core.progress import in_steps, stage
from lm3l.fitting.costs import counting_seconds
from lm3l.order.pairs import count_ranked
from lm3l.preprocessing.dataset import Dataset, prepare
from lm3l.preprocessing.groups import group_units

MOST_EXPLAINED = 500
_CLEAR_SUSPICION = 3.5  # With normal noise, one row in two hundred passes this.


@dataclass(frozen=True, eq=False)
class Review:
    """Of the labels in the file, so that the list holds still while it is worked through."""

    dataset: Dataset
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


def review_key(dataset: Dataset) -> Hashable:
    return dataset.table.digest, repr(replace(dataset.schema, edits=()))


def review(dataset: Dataset) -> Review:
    if dataset.schema.edits:
        dataset = prepare(dataset.table, replace(dataset.schema, edits=()))
    with stage(0, 0.8, "predicting each row from the others"):
        heights = heights_for(dataset)
    suspicion = suspicion_of(dataset.y, heights)
    with stage(0.8, 0.85):
        counts = count_ranked(dataset.recorded(), dataset.y, dataset.trends)
    least_miss = min(1.0, 0.8 * dataset.y.max())
    if counts.clashing + counts.inseparable == 0:
        # The labels keep the order, so a miss is the models' own, or probably so if it is sparse.
        least_miss = min(1.5, 0.9 * dataset.y.max()) if counts.is_sparse else np.inf
    stands_out = (np.abs(dataset.y - heights) >= least_miss) & (suspicion >= _CLEAR_SUSPICION)
    found = Review(dataset, heights, suspicion, stands_out, {})
    expected, finder = found.expected, RuleFinder(dataset)
    rows = found.ranked[(expected != dataset.y)[found.ranked]][:MOST_EXPLAINED].tolist()
    with stage(0.85, 1, "looking for reasons"):
        rules = in_steps(lambda row: finder.rule_for(row, expected[row]), rows)
    return replace(found, rules=dict(zip(rows, rules, strict=True)))


def heights_for(dataset: Dataset, without: str | None = None) -> Floats:
    """`without` names a column that the models must not see."""
    encoder = dataset.encoder
    seen = np.array([dataset.features[column.source].name != without for column in encoder.columns])
    X = np.where(seen, with_gaps(dataset.X, encoder.gaps(dataset.values)), 0.0)
    units = group_units(dataset, dataset.schema.group)
    return expected_heights(X, dataset.y, dataset.trends, units, np.random.RandomState(0))


def review_seconds(dataset: Dataset) -> float:
    return (
        1
        + 5e-6 * min(dataset.X.size, 3_000_000)
        + 4e-7 * dataset.X.size
        + counting_seconds(dataset)
    )
