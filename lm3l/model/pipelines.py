"""Advice from a bare classifier or a pipeline, in the units that it takes."""

from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import OneToOneFeatureMixin
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.validation import check_is_fitted

from lm3l._numerics.arrays import Floats, Integers
from lm3l.classifiers.base import OrderedClassifier, ThresholdClassifier
from lm3l.core.errors import InputError
from lm3l.core.parameters import COUNT
from lm3l.core.text import listed, quoted
from lm3l.model.advice import cannot_be_chosen, rank_of
from lm3l.model.grader import Grader
from lm3l.model.search import FeatureRange, Goal, cheapest_ways, varied


@dataclass(frozen=True, eq=False)
class Coding:
    """A row as the search sees it, with one number a feature: its value, or its level's index."""

    names: list[str]
    features: list[str]
    indices: list[list[int]]  # Each feature's columns. A category may be spread over several.
    levels: dict[int, np.ndarray]  # By category, then level: the cells of its columns.
    ranges: list[FeatureRange]
    case: Floats

    @classmethod
    def of(cls, row: pd.Series, columns: list[np.ndarray], layout: Mapping[Any, Any]) -> "Coding":
        """Code a row. `layout` is the `attrs` of rows that a `TableEncoder` gave, if it did."""
        names, cells = list(map(str, row.index)), row.to_numpy()
        level_of, gaps_of = layout.get("level_of", {}), layout.get("gaps_of", {})
        by_feature: dict[str, list[int]] = {}
        for at, name in enumerate(names):
            by_feature.setdefault(level_of.get(name, name), []).append(at)
        filled_in = {
            gaps_of[n] for n, cell in zip(names, cells, strict=True) if n in gaps_of and cell
        }
        features: list[str] = []
        indices: list[list[int]] = []
        levels, ranges, case = {}, [], []
        for feature, shared in by_feature.items():
            is_spread = len(shared) > 1 and cells[shared].sum() == 1
            for own in [shared] if is_spread else [[at] for at in shared]:
                name, column, value = names[own[0]], columns[own[0]], cells[own[0]]
                if is_spread:
                    levels[len(indices)], value = np.eye(len(own)), cells[own].argmax()
                    column = np.flatnonzero([columns[at].any() for at in own])
                elif column.dtype.kind not in "biuf" or isinstance(value, str):
                    codes, words = pd.factorize(
                        np.append(column.astype(object), np.array([value], object))
                    )
                    levels[len(indices)] = words[:, None]
                    column, value = (
                        codes[:-1][codes[:-1] >= 0],
                        codes[-1] if codes[-1] >= 0 else None,
                    )
                span = FeatureRange.of(column.astype(float), is_category=len(indices) in levels)
                ranges.append(span.fixed() if name in gaps_of or feature in filled_in else span)
                features.append(feature)
                case.append(np.nan if pd.isna(value) else float(value))
                indices.append(own)
        return cls(names, features, indices, levels, ranges, np.array(case))

    def cells(self, points: Floats) -> np.ndarray:
        has_words = any(levels.dtype == object for levels in self.levels.values())
        cells = np.full((len(points), len(self.names)), np.nan, object if has_words else float)
        for at, own in enumerate(self.indices):
            if at not in self.levels:
                cells[:, own[0]] = points[:, at]
            elif not np.isnan(self.case[at]):
                cells[:, own] = self.levels[at][points[:, at].astype(int)]
        return cells

    def feature_of(self, name: Hashable) -> int:
        """Find a feature by the name of a column, or of the category that it is spread from."""
        for at, own in enumerate(self.indices):
            if str(name) in (self.features[at], *(self.names[column] for column in own)):
                return at
        raise InputError(f"The case has no {quoted(name)}; it has {listed(self.names)}.")


def advise(
    model: Any,
    case: pd.Series,
    *,
    to: Any = None,
    fixed: Collection[Hashable] = (),
    limits: Mapping[Any, tuple[float | None, float | None]] | None = None,
    n: int = 3,
    data: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Find the cheapest different sets of changes that bring a case to a wanted class.

    Every option has been predicted, and none of its changes can be dropped. Changes keep to whole
    numbers and levels, and to the usual values in training. A gap is never filled in. What a case
    cannot choose, such as a category or an age, is fixed unless it has a limit.

    Parameters
    ----------
    model : estimator
        A fitted `Grader` or classifier of this package, or a pipeline that ends in a classifier.
    case : Series
        One row, as the model takes it.
    to : label or None, default=None
        A higher or a lower class; to pass it is to reach it. None means the next one up, or for
        a `Grader` the next better one.
    fixed : list of names, default=()
        The columns that must not change.
    limits : dict or None, default=None
        By name: (low, high) for a changed value, in place of the range seen. None leaves an end
        as it is, so `(case[name], None)` lets a column only rise.
    n : int, default=3
        The most options to give.
    data : DataFrame or None, default=None
        The training rows. Needed only if a step of the pipeline mixes columns, as PCA does.

    Returns
    -------
    DataFrame
        With the case's columns, one option a row, cheapest first. It is empty if the case has the
        class already, or if none was found; then `attrs["is_proof"]` says whether none can exist.

    Examples
    --------
    >>> import pandas as pd
    >>> from lm3l import MedianKNN, advise
    >>> X = pd.DataFrame({"income": range(20, 60)})
    >>> advise(MedianKNN().fit(X, X["income"] >= 45), pd.Series({"income": 30}))
       income
    0      45
    """
    COUNT.check("n", n)
    steps = steps_of(model)
    if isinstance(steps[0], Grader):
        return steps[0].advise(case, to=to, fixed=fixed, limits=limits, n=n)
    classifier = steps[-1]
    if not isinstance(classifier, OrderedClassifier):
        raise InputError("model must be a classifier of lm3l, or a pipeline that ends in one.")
    check_is_fitted(classifier)
    given = _one_row(case)
    names = getattr(steps[0], "feature_names_in_", None)
    is_named = names is not None and not isinstance(given.index, pd.RangeIndex)
    row = given[_known(names, given)] if is_named else given
    if len(row) != getattr(steps[0], "n_features_in_", len(row)):
        raise InputError(
            f"The case has {len(row)} values, but the model takes {steps[0].n_features_in_}."
        )
    if data is None:
        columns = seen_columns(steps)
    else:
        columns = [
            np.asarray(pd.DataFrame(data)[name]) for name in _known(row.index, pd.DataFrame(data).T)
        ]
    layouts = [getattr(rows, "attrs", {}) for rows in (case, data)]
    coding = Coding.of(row, columns, getattr(classifier, "_attrs", {}) | layouts[0] | layouts[1])

    def through(n_steps: int, points: Floats) -> Floats:
        rows: Any = coding.cells(points)
        if n_steps and names is not None:
            rows = pd.DataFrame(rows, columns=names).infer_objects()
        for step in steps[:n_steps]:
            rows = step.transform(rows)
        return np.asarray(rows, np.float64)

    def predict(points: Floats) -> tuple[Integers, Floats]:
        return classifier.predictions(through(len(steps) - 1, points))

    ranges = _with_directions(coding, steps, through)
    limited = {coding.feature_of(name) for name in limits or {}}
    ranges = [
        span.fixed()
        if at not in limited and cannot_be_chosen(coding.features[at], is_category=span.is_category)
        else span
        for at, span in enumerate(ranges)
    ]
    ranges = _constrained(
        ranges, coding, [fixed] if isinstance(fixed, str) else fixed, limits or {}
    )
    now = int(predict(coding.case[None])[0][0])
    wanted = now + 1 if to is None else rank_of(to, classifier.classes_)
    ways: list[Floats] = []
    is_proof = True
    if wanted not in (now, len(classifier.classes_)):
        is_monotone = isinstance(classifier, ThresholdClassifier) and _keeps_order(steps)
        goal = Goal(predict, coding.case, ranges, wanted, int(np.sign(wanted - now)), is_monotone)
        ways, found = cheapest_ways(goal, n)
        is_proof = found.is_proof
    cells = coding.cells(np.reshape(ways, (len(ways), len(ranges))))
    others = {name: given[name] for name in given.index.difference(row.index)}  # Such as its class.
    options = pd.DataFrame(cells, columns=row.index).assign(**others)[given.index].infer_objects()
    if given.dtype.kind in "iu" and (options % 1 == 0).all(axis=None):
        options = options.astype(given.dtype)
    options.attrs["is_proof"] = is_proof
    return options


def _with_directions(
    coding: Coding, steps: list[Any], through: Callable[[int, Floats], Floats]
) -> list[FeatureRange]:
    """Give a feature the direction of the columns that it moves, if those all agree."""
    first = next((at for at, step in enumerate(steps) if hasattr(step, "directions_")), None)
    if first is None:
        return coding.ranges
    ends = {
        at: span.seen[[0, -1]] if span.low <= span.high else coding.case[[at, at]]
        for at, span in enumerate(coding.ranges)
    }
    images = through(first, varied(coding.case, ends))
    ranges = []
    for span, shift in zip(coding.ranges, np.nan_to_num(images[1::2] - images[::2]), strict=True):
        signs = np.unique((np.sign(shift) * steps[first].directions_)[shift != 0])
        ranges.append(
            replace(span, direction=int(signs[0]))
            if len(signs) == 1 and not span.is_category
            else span
        )
    return ranges


def _keeps_order(steps: list[Any]) -> bool:
    """Tell whether no step is a learned map, behind which no classifier stays monotone."""
    return not any(hasattr(step, "components_") for step in steps)


def _constrained(
    ranges: list[FeatureRange],
    coding: Coding,
    fixed: Collection[Hashable],
    limits: Mapping[Any, Any],
) -> list[FeatureRange]:
    ranges = list(ranges)
    for name, pair in limits.items():
        at = coding.feature_of(name)
        ends: list[Any] = (
            [end for end in pair if end is not None] if np.shape(pair) == (2,) else [None]
        )
        if not all(isinstance(end, Real) and end == end for end in ends) or ends != sorted(ends):
            raise InputError(f"The limit on {quoted(name)} must be two numbers, (low, high).")
        if ranges[at].is_category and ends:
            raise InputError(f"{quoted(name)} is a category, so its only limit is (None, None).")
        ranges[at] = ranges[at].within(*pair)
    for at in map(coding.feature_of, fixed):
        ranges[at] = ranges[at].fixed()
    return ranges


def _one_row(case: Any) -> pd.Series:
    if np.ndim(case) == 2 and len(case) == 1:
        return pd.DataFrame(case).iloc[0]
    if np.ndim(case) > 1:
        raise InputError(f"Advice is for one case at a time, but was given {len(case):,}.")
    return pd.Series(case)


def _known(names: Any, labelled: Any) -> Any:
    if missing := [name for name in names if name not in labelled.index]:
        raise InputError(f"The model takes {listed(missing)}, which the case or the data lacks.")
    return names


def steps_of(model: Any) -> list[Any]:
    model = getattr(model, "best_estimator_", model)
    if not isinstance(model, Pipeline):
        return [model]
    return [
        inner
        for _, step in model.steps
        if step not in (None, "passthrough")
        for inner in steps_of(step)
    ]


def seen_columns(steps: list[Any]) -> list[np.ndarray]:
    """Each column's training values, taken back through the steps before the first of ours."""
    first = next((at for at, step in enumerate(steps) if hasattr(step, "_seen")), None)
    if first is None:
        raise _needs_data("This classifier was loaded from a file")
    return _before_all(steps[:first], list(steps[first]._seen.T))


def _before_all(steps: list[Any], columns: list[np.ndarray]) -> list[np.ndarray]:
    for step in reversed(steps):
        columns = _before(step, columns)
    return columns


def _before(step: Any, columns: list[np.ndarray]) -> list[np.ndarray]:
    if hasattr(step, "categories_"):
        return [np.asarray(levels, object) for levels in step.categories_]
    if isinstance(step, ColumnTransformer):
        given = [np.empty(0)] * step.n_features_in_
        names = getattr(step, "feature_names_in_", np.arange(len(given)))
        indices = pd.Series(np.arange(len(given)), names)
        for name, inner, chosen in step.transformers_:
            if own := columns[step.output_indices_[name]]:
                by_name = np.asarray(getattr(chosen, "start", chosen)).dtype.kind in "OU"
                inputs = np.atleast_1d((indices.loc if by_name else indices.iloc)[chosen])
                for at, column in zip(inputs, _before_all(steps_of(inner), own), strict=True):
                    given[at] = column
        return given
    is_function = isinstance(step, FunctionTransformer)
    if (is_function and step.func is None) or (
        isinstance(step, SimpleImputer) and len(columns) == step.n_features_in_
    ):
        return columns
    is_by_column = step.inverse_func if is_function else isinstance(step, OneToOneFeatureMixin)
    if is_by_column and hasattr(step, "inverse_transform") and len(set(map(len, columns))) == 1:
        scaled = pd.DataFrame(
            np.column_stack(columns), columns=getattr(step, "feature_names_in_", None)
        )
        return list(np.asarray(step.inverse_transform(scaled), np.float64).T)
    raise _needs_data(f"The pipeline's {type(step).__name__} cannot be undone column by column")


def _needs_data(cause: str) -> InputError:
    return InputError(f"{cause}, so the values seen are not known; pass the training rows as data.")
