"""What a fitted classifier or pipeline knows of the columns that it is given."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import OneToOneFeatureMixin
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from lm3l._numerics.arrays import Floats
from lm3l.core.errors import InputError
from lm3l.core.text import listed, quoted
from lm3l.model.advice.dials import Dial

_GAP = " is missing"  # As `load_table` names the column that marks a feature's gaps.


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
        raise _needs_data("This model was fitted by an earlier lm3l")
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
        places = pd.Series(np.arange(len(given)), names)
        for name, inner, chosen in step.transformers_:
            if own := columns[step.output_indices_[name]]:
                by_name = np.asarray(getattr(chosen, "start", chosen)).dtype.kind in "OU"
                inputs = np.atleast_1d((places.loc if by_name else places.iloc)[chosen])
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


@dataclass(frozen=True, eq=False)
class Coding:
    """The search moves one number for each feature: its value, or the place of its level."""

    names: list[str]
    places: list[list[int]]  # Each feature's columns. `load_table` spreads a category over several.
    levels: dict[int, np.ndarray]  # By category, then level: the cells of its columns.
    dials: list[Dial]
    case: Floats

    @classmethod
    def of(cls, row: pd.Series, columns: list[np.ndarray]) -> "Coding":
        names, cells = list(map(str, row.index)), row.to_numpy()
        by_feature: dict[Hashable, list[int]] = {}
        for at, (name, column) in enumerate(zip(names, columns, strict=True)):
            is_flag = " = " in name and ((column == 0) | (column == 1)).all()
            by_feature.setdefault(name.partition(" = ")[0] if is_flag else at, []).append(at)
        marks = {name: cell for name, cell in zip(names, cells, strict=True) if name.endswith(_GAP)}
        places: list[list[int]] = []
        levels, dials, case = {}, [], []
        for shared in by_feature.values():
            is_spread = len(shared) > 1 and cells[shared].sum() == 1
            for own in [shared] if is_spread else [[at] for at in shared]:
                name, column, value = names[own[0]], columns[own[0]], cells[own[0]]
                if is_spread:
                    levels[len(places)], value = np.eye(len(own)), cells[own].argmax()
                    column = np.flatnonzero([columns[at].any() for at in own])
                elif column.dtype.kind not in "biuf" or isinstance(value, str):
                    codes, words = pd.factorize(
                        np.append(column.astype(object), np.array([value], object))
                    )
                    levels[len(places)] = words[:, None]
                    column, value = (
                        codes[:-1][codes[:-1] >= 0],
                        codes[-1] if codes[-1] >= 0 else None,
                    )
                dial = Dial.of(column.astype(float), is_category=len(places) in levels)
                is_filled_in = marks.get(name.partition(" = ")[0] + _GAP) == 1
                dials.append(dial.fixed() if name in marks or is_filled_in else dial)
                case.append(np.nan if pd.isna(value) else float(value))
                places.append(own)
        return cls(names, places, levels, dials, np.array(case))

    def cells(self, points: Floats) -> np.ndarray:
        has_words = any(levels.dtype == object for levels in self.levels.values())
        cells = np.full((len(points), len(self.names)), np.nan, object if has_words else float)
        for at, own in enumerate(self.places):
            if at not in self.levels:
                cells[:, own[0]] = points[:, at]
            elif not np.isnan(self.case[at]):
                cells[:, own] = self.levels[at][points[:, at].astype(int)]
        return cells

    def feature_of(self, name: Hashable) -> int:
        """By the name of a column, or of the category that several are spread from."""
        for at, own in enumerate(self.places):
            names = [self.names[column] for column in own]
            if str(name) in names or names[0].startswith(f"{name} = "):
                return at
        raise InputError(f"The case has no {quoted(name)}; it has {listed(self.names)}.")
