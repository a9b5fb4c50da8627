"""Scoring new cases. Every row stays, with its grade or the reason why it has none."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy

from lm3l._numerics.arrays import Floats
from lm3l.core.text import counted, quoted
from lm3l.io.writing import unused_name
from lm3l.model.explaining import reason_texts
from lm3l.preprocessing.cases import Cases
from lm3l.preprocessing.dataset import GradedRows
from lm3l.preprocessing.encoding import Feature

if TYPE_CHECKING:
    from lm3l.model.grader import Grader

_MOST_NAMED = 12


@dataclass(frozen=True, eq=False)
class Scored:
    frame: pd.DataFrame
    summary: str
    drift: str  # A notice, or empty.


@dataclass(frozen=True)
class Drift:
    feature: Feature
    how: str
    shift: float  # The share of the rows that would have to move.


def score_cases(
    model: Grader,
    cases: Cases,
    rate: float | None = None,
    *,
    with_chances: bool = False,
    n_reasons: int = 0,
) -> pd.DataFrame:
    """Give each case its grade and a note, and its range if there is a `rate`.

    A case that cannot be used has a note alone. Classes are given by their names.
    """
    usable = cases.is_usable
    names, values = np.array(model.graded_.class_names, object), cases.values[usable]
    ranks, chances = model.grade(values)
    columns: dict[str, Any] = {"predicted": names[ranks], "note": ""}
    if rate:
        low, high = model.calibrated_ranges().ends(ranks, chances, rate)
        columns |= {"predicted_low": names[low], "predicted_high": names[high]}
    if with_chances:
        columns |= {f"chance of {name}": own for name, own in zip(names, chances.T, strict=True)}
    reasons = reason_texts(model, values, n_reasons).T
    columns |= {f"reason {number}": texts for number, texts in enumerate(reasons, 1)}
    frame = pd.DataFrame(columns, np.flatnonzero(usable)).reindex(range(len(usable)))
    frame["note"] = [
        note and f"{'Scored, but' if is_scored else 'Not scored:'} {note}."
        for note, is_scored in zip(cases.notes, usable, strict=True)
    ]
    return frame.fillna({name: "" for name in frame if not name.startswith("chance of ")})


def score_file(model: Grader, cases: Cases, rate: float | None = None, **extras: Any) -> Scored:
    """Put the scores beside the file's own columns, and sum them up in words."""
    frame, usable = cases.table.as_text().reset_index(drop=True), cases.is_usable
    named = {}
    for name, column in score_cases(model, cases, rate, **extras).items():
        named[name] = unused_name(name, frame)
        frame[named[name]] = column
    sentences = [f"Scored {usable.sum():,} of {counted(len(usable), 'row')}."]
    if gappy := int(np.isnan(cases.values[usable]).any(axis=1).sum()):
        sentences.append(f"In {gappy:,} of them a typical value stands in for a missing one.")
    if outside := int((cases.is_outside & usable).sum()):
        sentences.append(f"In {outside:,} of them a value is outside the graded rows' range.")
    if any(cases.notes):
        sentences.append(f"The reasons are in the `{named['note']}` column.")
    if (heading := named["predicted"]) != "predicted":
        sentences.append(f"The file already has `predicted`, so the new grades are in `{heading}`.")
    if rate:
        sentences.append(
            f"For {rate * 100:g}% of cases like the graded rows, the true class is from "
            f"`{named['predicted_low']}` to `{named['predicted_high']}`."
        )
    drift = _drift_notice(drifts(model.graded_, cases.values[usable]))
    return Scored(frame, " ".join(sentences), drift)


def _drift_notice(found: list[Drift]) -> str:
    named = [f"{quoted(drift.feature.name)} ({drift.how})" for drift in found[:_MOST_NAMED]]
    more = f" and {len(found) - _MOST_NAMED} more" if len(found) > _MOST_NAMED else ""
    return (
        f"These cases have drifted from the graded rows in {', '.join(named)}{more}, so the "
        "model's measured errors and its ranges may not hold for them."
        if found
        else ""
    )


_FEWEST_CASES = 20
_LEAST_SHIFT = 0.15  # In a large file any shift is certain, and most do not matter.
_FALSE_ALARMS = 0.001  # For the whole file.


def drifts(dataset: GradedRows, cases: Floats) -> list[Drift]:
    """Find the features on which the cases clearly differ from the graded rows, largest first."""
    if len(cases) < _FEWEST_CASES:
        return []
    found = []
    for feature, graded, new in zip(dataset.features, dataset.values.T, cases.T, strict=True):
        gaps = [np.isnan(column) for column in (graded, new)]
        known = graded[~gaps[0]], new[~gaps[1]]
        tests = {"more gaps" if gaps[1].mean() > gaps[0].mean() else "fewer gaps": _mix(*gaps)}
        if feature.is_category:
            tests["another mix"] = _mix(*known)
        elif min(map(len, known)) >= _FEWEST_CASES:
            test = scipy.stats.ks_2samp(*known, method="asymp")
            tests["higher" if test.statistic_sign > 0 else "lower"] = test.statistic, test.pvalue
        clear = [
            Drift(feature, how, float(shift))
            for how, (shift, chance) in tests.items()
            if shift >= _LEAST_SHIFT and chance < _FALSE_ALARMS / (2 * len(dataset.features))
        ]
        found += sorted(clear, key=lambda drift: drift.shift)[-1:]
    return sorted(found, key=lambda drift: -drift.shift)


def _mix(graded: np.ndarray, new: np.ndarray) -> tuple[float, float]:
    """How far two mixes of levels are apart, and the chance of that by luck."""
    if min(len(graded), len(new)) < _FEWEST_CASES:
        return 0.0, 1.0
    levels = np.unique(np.append(graded, new), return_inverse=True)[1]
    counts = np.array(
        [np.bincount(p, minlength=levels.max() + 1) for p in np.split(levels, [len(graded)])]
    )
    shift = np.abs(counts[0] / len(graded) - counts[1] / len(new)).sum() / 2
    # The test would take two or three rows of a rare level for proof.
    is_rare = counts.sum(axis=0) * min(len(graded), len(new)) < 5 * len(levels)
    pooled = np.column_stack([counts[:, ~is_rare], counts[:, is_rare].sum(axis=1)])
    return shift, scipy.stats.chi2_contingency(pooled[:, pooled.any(axis=0)]).pvalue
