"""The rows in two dimensions, before and after a map."""

from dataclasses import dataclass

import numpy as np

from lm3l.errors import quoted
from lm3l.numerics.arrays import Floats, Integers
from lm3l.numerics.linear import apply_map
from lm3l.order.pairs import list_clashes
from lm3l.tables.dataset import Dataset
from lm3l.tables.features import Feature

MOST_POINTS = 1_500
MOST_LINES = 300


@dataclass(frozen=True)
class Axis:
    title: str
    feature: Feature | None = None  # Set where the values are in the user's own units.


@dataclass(frozen=True, eq=False)
class Plane:
    points: Floats
    axes: tuple[Axis, ...]
    lines: Integers  # Clashing pairs to draw, as places in `points`.
    clashes: int  # Among the points, drawn or not.


@dataclass(frozen=True, eq=False)
class RowView:
    rows: Integers  # Of the data set.
    before: Plane
    after: Plane
    omits_categories: bool

    def caption(self, dataset: Dataset) -> str:
        text = (
            f"Colours are the classes of {quoted(dataset.target)}. A line joins two rows that "
            "clash, judged on all the features and not only on what is drawn. Adjusted scores "
            "have no units."
        )
        if self.omits_categories:
            text += " The components leave out unordered categories."
        if len(self.rows) < len(dataset):
            text += f" A random {len(self.rows):,} of the {len(dataset):,} rows are drawn."
        if (lines := len(self.before.lines)) < self.before.clashes:
            text += f" Lines follow a random {lines:,} of their {self.before.clashes:,} clashes."
        return text


def view_rows(dataset: Dataset, components: Floats, columns: tuple[int, int] | None) -> RowView:
    """On two encoded columns, or with None on the first two principal components."""
    random = np.random.default_rng(0)
    rows = np.sort(random.permutation(len(dataset))[:MOST_POINTS])
    X = dataset.X[rows]
    mapped = apply_map(X, components)
    # A category's columns of 0 and 1 would outweigh the rest, and draw one clump for each level.
    is_category = np.array([f.is_category for f in dataset.features])[dataset.encoder.sources]
    if columns is None:
        before = _principal_components(X[:, ~is_category])
        after = _principal_components(mapped[:, ~is_category], facing=before)
        axes = new_axes = (Axis("First principal component"), Axis("Second principal component"))
    else:
        before, axes = _in_own_units(dataset, rows, columns)
        after = mapped[:, columns]
        new_axes = tuple(Axis(f"{axis.title} (adjusted score)") for axis in axes)  # type: ignore[assignment]

    old, new = (list_clashes(part, dataset.y[rows], dataset.directions) for part in (X, mapped))
    lines = old[random.permutation(len(old))[:MOST_LINES]]
    # The same pairs on both sides, so that a line that is gone means a clash that is gone.
    survivors = lines[np.isin(lines @ [len(rows), 1], new @ [len(rows), 1])]
    return RowView(
        rows,
        Plane(before, axes, lines, len(old)),
        Plane(after, new_axes, survivors, len(new)),
        columns is None and bool(is_category.any()),
    )


def _in_own_units(
    dataset: Dataset, rows: Integers, columns: tuple[int, int]
) -> tuple[Floats, tuple[Axis, Axis]]:
    encoder = dataset.encoder
    values = encoder.filled(dataset.values[rows])
    points, axes = [], []
    for column in columns:
        source = encoder.sources[column]
        feature = encoder.features[source]
        points.append(dataset.X[rows, column] if feature.is_category else values[:, source])
        axes.append(Axis(encoder.names[column], None if feature.is_category else feature))
    return np.column_stack(points), (axes[0], axes[1])


def _principal_components(X: Floats, facing: Floats | None = None) -> Floats:
    centred = np.column_stack([X - X.mean(axis=0), np.zeros(len(X))])  # Two columns at least.
    points: Floats = centred @ np.linalg.svd(centred, full_matrices=False)[2][:2].T
    if facing is not None:  # A component's sign is arbitrary; a mirror image would mislead.
        points *= np.where((points * facing).sum(axis=0) < 0, -1, 1)
    return points
