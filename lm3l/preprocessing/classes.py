"""From a target's values to classes: binned, merged, and changed by decisions."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from lm3l._numerics.arrays import (
    Flags,
    Floats,
    Integers,
    Weights,
)
from lm3l.core.errors import InputError
from lm3l.core.limits import MAX_CLASSES
from lm3l.core.text import listed, quoted
from lm3l.io.table import Kind, Table, level_key
from lm3l.preprocessing.encoding import (
    Feature,
    missing_order,
    ordered_values,
)
from lm3l.preprocessing.schema import Schema
from lm3l.preprocessing.weights import rows_by_weight


def target_values(table: Table, schema: Schema) -> tuple[Feature, Floats]:
    column = table[schema.target]
    if schema.bins and column.kind is Kind.WORDS:
        raise InputError(
            f"{quoted(column.name)} holds words, which cannot be cut into bins; leave the bins out."
        )
    order = None if schema.bins else schema.levels.get(column.name)
    if order:
        return Feature(column.name, 1, Kind.WORDS, order), ordered_values(column, order)
    if column.faults:
        raise column.faults.error(column)
    if column.kind is Kind.WORDS and len(column.levels) > MAX_CLASSES:
        raise InputError(
            f"{quoted(column.name)} has {len(column.levels):,} different words, past the limit of "
            f"{MAX_CLASSES} classes; choose another target."
        )
    if column.kind is Kind.WORDS and len(column.levels) > 1:
        raise missing_order(column, is_target=True)
    return Feature(column.name, 1, column.kind, column.levels), column.values


def too_few_graded(schema: Schema) -> InputError:
    return InputError(f"Fewer than two rows have a {quoted(schema.target)}; choose another target.")


def to_classes(
    target: Feature, values: Floats, schema: Schema, weights: Weights | None = None
) -> tuple[Integers, list[str]]:
    """Give class ranks and names, for values with no gaps."""
    distinct, bins = len(pd.unique(values)), schema.bins
    if distinct == 1:
        raise InputError(
            f"Every row has the same {quoted(target.name)}, {quoted(target.text(values[0]))}; "
            "choose a target with two or more classes."
        )
    if bins is None and distinct > MAX_CLASSES:
        raise InputError(
            f"{quoted(target.name)} has {distinct:,} different values, past the limit of "
            f"{MAX_CLASSES} classes; cut it into bins.",
            "bins",
        )
    groups = values
    if bins:
        cases = values if weights is None else values[rows_by_weight(weights)]
        edges = pd.qcut(cases, bins, labels=False, retbins=True, duplicates="drop")[1]
        groups = edges[1:-1].searchsorted(values)
    ranks = np.unique(groups, return_inverse=True)[1]
    if ranks.max() == 0:
        raise InputError(
            f"So many rows share one {quoted(target.name)} that {bins} bins leave a single class; "
            "use more bins, or none.",
            "bins",
        )
    rising, sizes = np.sort(values), np.bincount(ranks)
    spans = zip(rising[sizes.cumsum() - sizes], rising[sizes.cumsum() - 1], strict=True)
    names = [" to ".join(dict.fromkeys(map(target.text, span))) for span in spans]
    return _merged(ranks, names, schema.merge) if schema.merge and not bins else (ranks, names)


def _merged(
    ranks: Integers, names: list[str], merge: Mapping[str, Sequence[str]]
) -> tuple[Integers, list[str]]:
    new_names = {level_key(old): new for new, olds in merge.items() for old in olds}
    renamed = [new_names.get(level_key(name), name) for name in names]
    places, distinct = pd.factorize(np.array(renamed, object))
    if (np.diff(places) < 0).any():
        name = renamed[int((np.diff(places) < 0).argmax()) + 1]
        raise InputError(
            f"{quoted(name)} joins classes that are not neighbours, in the order "
            f"{listed(names, 25)}; add those between them.",
            "merge",
        )
    if len(distinct) < 2:
        raise InputError("Merging these classes leaves only one; keep two or more.", "merge")
    return places[ranks], distinct.tolist()


def edited_classes(schema: Schema, grades: Floats, keep: Flags, ranks: Integers) -> Integers:
    """The kept rows' ranks after the label edits. The classes stay those of the file."""
    edited = grades.copy()
    for row, decision in schema.decisions.items():
        edited[row] = grades[decision.donor]
    tops = pd.Series(grades[keep]).groupby(ranks).max().to_numpy()
    new_ranks: Integers = np.searchsorted(tops, edited[keep]).clip(max=len(tops) - 1)
    return new_ranks
