"""A table and its schema as arrays, ready to learn from."""

import hashlib
from dataclasses import dataclass

import numpy as np

from lm3l.errors import InputError, counted, listed, quoted
from lm3l.limits import MAX_FEATURES
from lm3l.numerics.arrays import Flags, Floats, Integers
from lm3l.tables.features import Encoder, Feature, missing_order, ordered_values
from lm3l.tables.layout import line_list
from lm3l.tables.schema import Role, Schema
from lm3l.tables.table import Column, Kind, Table
from lm3l.tables.target import edited_classes, target_values, to_classes


@dataclass(frozen=True, eq=False)
class Dataset:
    values: Floats  # One column per feature, in the user's units, with NaN for gaps.
    X: Floats  # Filled, scaled and one-hot encoded. Inverse features are not flipped.
    y: Integers  # Class ranks.
    given_y: Integers  # Before any label edits.
    encoder: Encoder
    target: str
    class_names: tuple[str, ...]
    rows: Integers  # Each row's position in the table.
    notices: tuple[str, ...]
    digest: str  # Of all that a fit or a score depends on.

    @property
    def features(self) -> tuple[Feature, ...]:
        return self.encoder.features

    @property
    def directions(self) -> Integers:
        return self.encoder.directions

    def __len__(self) -> int:
        return len(self.y)


def prepare(table: Table, schema: Schema) -> Dataset:
    target, grades = target_values(table, schema)
    used = [
        column
        for column in table.columns
        if column.name != target.name and schema.roles[column.name] is not Role.IGNORE
    ]
    pairs = [feature_values(column, schema) for column in used]
    features = tuple(feature for feature, _ in pairs)
    _check_features(features)
    values = np.stack([column for _, column in pairs], axis=1)

    notices: list[str] = []
    keep = _rows_to_keep(table, schema, features, values, grades, notices)
    values = values[keep]
    given_y, class_names = to_classes(target, grades[keep], schema.bins)
    y = edited_classes(schema, grades, keep, given_y)
    if edited := int((y != given_y).sum()):
        notices.append(f"The Clashes page has changed {counted(edited, 'label')} from the file's.")
    if schema.bins and len(class_names) < schema.bins:
        notices.append(
            f"Ties in {quoted(target.name)} leave {len(class_names)} of the {schema.bins} bins."
        )
    encoder = Encoder.fit(features, values)
    notices += _constant_notices(encoder)

    digest = hashlib.sha256(
        repr([(f.direction, len(f.levels), f.is_category) for f in features]).encode()
    )
    for array in (values, y):
        digest.update(array.tobytes())
    return Dataset(
        values=values,
        X=encoder.encode(values),
        y=y,
        given_y=given_y,
        encoder=encoder,
        target=target.name,
        class_names=tuple(class_names),
        rows=np.flatnonzero(keep),
        notices=tuple(notices),
        digest=digest.hexdigest(),
    )


def feature_values(column: Column, schema: Schema) -> tuple[Feature, Floats]:
    direction, order = schema.roles[column.name].direction, schema.levels.get(column.name)
    if order:
        return Feature(column.name, direction, Kind.WORDS, order), ordered_values(column, order)
    if column.faults:
        raise column.faults.error(column)
    if column.gaps == len(column.values):
        raise InputError(f"Column {quoted(column.name)} is empty; ignore it.", "--ignore")
    if column.kind is not Kind.WORDS:
        return Feature(column.name, direction, column.kind, unit=column.unit), column.values
    if direction != 0 and len(column.levels) > 1:
        raise missing_order(column, is_target=False)
    return Feature(column.name, direction, Kind.WORDS, column.levels, direction == 0), column.values


def _check_features(features: tuple[Feature, ...]) -> None:
    if not any(feature.direction for feature in features):
        raise InputError(
            "No feature is direct or inverse, so the rows have no order; mark at least one so."
        )
    widths = {f.name: len(f.levels) if f.is_category else 1 for f in features}
    if sum(widths.values()) > MAX_FEATURES:
        widest = max(widths, key=widths.__getitem__)
        remedy = (
            f"ignore {quoted(widest)}, which has {widths[widest]:,} categories"
            if widths[widest] > 1
            else "ignore some columns"
        )
        raise InputError(
            f"There are {sum(widths.values()):,} features after encoding, past the limit of "
            f"{MAX_FEATURES}; {remedy}.",
            "--ignore",
        )


def _rows_to_keep(
    table: Table,
    schema: Schema,
    features: tuple[Feature, ...],
    values: Floats,
    grades: Floats,
    notices: list[str],
) -> Flags:
    graded = ~np.isnan(grades)
    gaps = np.isnan(values) & graded[:, None]
    has_gap = gaps.sum(axis=1) > 0
    gappy = listed([f.name for f, column in zip(features, gaps.T, strict=True) if column.any()])
    keep = graded if schema.fill_gaps else graded & ~has_gap
    if graded.sum() < 2:
        raise InputError(
            f"Fewer than two rows have a {quoted(schema.target)}; choose another target."
        )
    if keep.sum() < 2:
        raise InputError(
            f"Fewer than two rows are free of gaps (in {gappy}); ignore such columns or fill the "
            "gaps.",
            "--fill-gaps",
        )
    if not graded.all():
        notices.append(
            f"Dropped {counted(int((~graded).sum()), 'row')} with no {quoted(schema.target)} "
            f"({line_list(table.lines[~graded])})."
        )
    if has_gap.any():
        notices.append(
            f"{'Filled' if schema.fill_gaps else 'Dropped'} {counted(int(has_gap.sum()), 'row')} "
            f"with gaps in {gappy} ({line_list(table.lines[has_gap])})."
        )
    return keep


def _constant_notices(encoder: Encoder) -> list[str]:
    spans = zip(encoder.features, encoder.lows, encoder.highs, strict=True)
    constant = [feature.name for feature, low, high in spans if low == high]
    return [f"The same in every row, so without effect: {listed(constant)}."] if constant else []
