"""The points of a scene: a preset, or two features of the loaded table."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lm3l._numerics.arrays import Floats, Integers
from lm3l.core.text import quoted
from lm3l.order.order import Order
from lm3l.order.pairs import PairCounts, clashes_per_row, count_ranked
from lm3l.playground.scene import MOST_POINTS, PRESETS, Scene, draw_preset
from lm3l.preprocessing.dataset import Dataset
from lm3l.preprocessing.encoding import RESOLUTION

_NO_FEATURE = "No second feature"


@dataclass(frozen=True)
class Ruler:
    """One axis. `ends` are the values at 0 and at 1, in the user's own units."""

    name: str
    ends: tuple[str, str]
    is_reversed: bool = False


@dataclass(frozen=True, eq=False)
class Points:
    """A scene's rows in the unit square, turned so that up and right are always better."""

    X: Floats
    y: Integers
    given_y: Integers  # Before the scene's relabelling.
    directions: Integers  # 1, or 0 for a non-monotonic feature.
    rulers: tuple[Ruler, ...]
    class_names: tuple[str, ...]
    notices: tuple[str, ...]

    @cached_property
    def counts(self) -> PairCounts:
        return count_ranked(self.X, self.y, self.directions)

    @property
    def lowest(self) -> int:
        """The row that lies below the most others."""
        return int(Order.of(self.X, self.directions).matrix().sum(axis=0).argmax())

    @property
    def digest(self) -> str:
        """A short name for the points as the table gives them, to tell if a link finds the same."""
        given = (self.X, self.given_y.astype(np.int64), self.directions.astype(np.int64))
        return hashlib.sha256(b"".join(array.tobytes() for array in given)).hexdigest()[:6]

    def chosen(self, point: int | None) -> int:
        """The row of a scene's point. The default is a central one with a few clashes."""
        if point is not None and point <= len(self.y):
            return point - 1
        clashes = clashes_per_row(self.X, self.given_y, self.directions)
        off_centre = np.linalg.norm(self.X - np.median(self.X, axis=0), axis=1)
        return int(((np.minimum(clashes, 4) + 1) / (off_centre + 0.1)).argmax())


def preset_points(scene: Scene) -> Points:
    preset = PRESETS[scene.data]
    X, y = draw_preset(scene.data, scene.size, scene.classes, scene.noise_in_use, scene.seed)
    rulers = tuple(Ruler(name, ("low", "high")) for name in preset.features)
    directions = np.array(preset.directions)
    names = tuple(str(number) for number in range(1, scene.classes + 1))
    notices = (preset.about, *_free_notices(rulers, directions))
    return _relabelled(Points(X, y, y, directions, rulers, names, notices), scene)


def chosen_columns(dataset: Dataset, scene: Scene) -> list[int]:
    """Two different encoded columns, if the table has two. Monotone ones are the default."""
    names = dataset.encoder.names
    across, up = (names.index(name) if name in names else None for name in (scene.x, scene.y))
    up = None if up == across else up
    by_preference = np.argsort(dataset.directions == 0, kind="stable").tolist()
    spare = (column for column in by_preference if column not in (across, up))
    columns = [next(spare, None) if column is None else column for column in (across, up)]
    return [column for column in columns if column is not None]


def table_points(dataset: Dataset, scene: Scene) -> Points:
    columns = chosen_columns(dataset, scene)
    recorded = Order(dataset.recorded()[:, columns]).placed
    shuffled = np.random.RandomState(scene.seed).permutation(len(dataset))
    usable = shuffled[recorded[shuffled]] if recorded.sum() > 1 else shuffled
    rows = np.sort(usable[:MOST_POINTS])
    X, signs = dataset.X[rows][:, columns], dataset.directions[columns]
    X = np.where(signs < 0, 1 - X, X).round(RESOLUTION)
    directions = np.abs(signs)
    rulers = tuple(_ruler(dataset, column) for column in columns)

    notices = [f"Colours are the classes of {quoted(dataset.target)}."]
    if len(rows) < len(usable):
        notices.append(f"A random {len(rows):,} of the {len(dataset):,} rows are used.")
    if len(usable) < len(dataset):
        notices.append("Rows with a gap in either feature are left out.")
    if len(np.unique(X, axis=0)) < len(X):
        notices.append("Rows with equal values hide each other.")
    for ruler, values in zip(rulers, X.T, strict=True):
        if ruler.is_reversed:
            notices.append(f"{quoted(ruler.name)} is inverse, so its axis is reversed.")
        if np.ptp(values) == 0:
            notices.append(f"{quoted(ruler.name)} is the same at every point.")
    if not directions.any():
        directions[0] = 1
        notices.append(
            f"Neither feature is a criterion, so {quoted(rulers[0].name)} is taken as direct."
        )
    notices += _free_notices(rulers, directions)
    if len(columns) == 1:
        X, directions = np.column_stack([X, np.full(len(X), 0.5)]), np.append(directions, 0)
        rulers += (Ruler(_NO_FEATURE, ("", "")),)
        notices.append("The table has only one feature.")
    y = dataset.y[rows]
    points = Points(X, y, y, directions, rulers, dataset.class_names, tuple(notices))
    return _relabelled(points, scene)


def _ruler(dataset: Dataset, column: int) -> Ruler:
    encoder = dataset.encoder
    source = encoder.columns[column].source
    feature = encoder.features[source]
    if encoder.columns[column].is_flag:
        return Ruler(encoder.names[column], ("no", "yes"))
    low, high = (
        f"{feature.text(float(f'{end:.7g}'))} {feature.unit}".strip()
        for end in (encoder.lows[source], encoder.highs[source])
    )
    high = "" if encoder.lows[source] == encoder.highs[source] else high
    if dataset.directions[column] < 0:
        return Ruler(feature.name, (high, low), is_reversed=True)
    return Ruler(feature.name, (low, high))


def _free_notices(rulers: tuple[Ruler, ...], directions: Integers) -> list[str]:
    return [
        f"{quoted(ruler.name)} is no criterion: it counts toward distance, not toward the order."
        for ruler, direction in zip(rulers, directions, strict=True)
        if direction == 0
    ]


def _relabelled(points: Points, scene: Scene) -> Points:
    y = points.y.copy()
    for point, number in scene.relabel:
        if point <= len(y) and number <= len(points.class_names):
            y[point - 1] = number - 1
    return replace(points, y=y)
