"""What the data says about each feature's role.

A feature is looked at twice: by itself, and with the others held equal by a linear fit
on ranks. The two can differ. Clear diamonds are cheaper on the whole, because they are
small. Only what both views show counts as firm.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import optimize, stats

from lm3l.errors import InputError
from lm3l.numerics.arrays import Floats, Integers
from lm3l.tables.dataset import feature_values
from lm3l.tables.schema import ROLE_OF_DIRECTION, Role, Schema, is_identifier
from lm3l.tables.table import Table
from lm3l.tables.target import target_values, to_classes

MOST_ROWS = 60_000
_GROUPS = 10
_SIGNIFICANCE = 0.01
_WEAKEST_TREND = 0.05
_BEND_SHARE = 0.25  # Of what the groups explain, the part that no monotone curve can.
_MOVES = {1: "rises", -1: "falls"}


@dataclass(frozen=True)
class Evidence:
    suggested: Role
    reason: str
    correlation: float | None = None  # Spearman's, with the class.
    mean_classes: tuple[float, ...] = ()  # From 0 to 1, along the feature.
    is_firm: bool = False

    def contradicts(self, role: Role) -> bool:
        return self.is_firm and role.direction != 0 and role is not self.suggested


def gather_evidence(table: Table, schema: Schema) -> dict[str, Evidence]:
    """By column. It depends on the target and the level orders, not on the roles."""
    target, grades = target_values(table, schema)
    rows = np.flatnonzero(~np.isnan(grades))
    if len(rows) == 0:
        return {}
    classes = to_classes(target, grades[rows], schema.bins)[0]
    sample = np.random.default_rng(0).permutation(len(rows))[:MOST_ROWS]
    rows, heights = rows[sample], classes[sample] / classes.max()

    evidence, ordered = {}, {}
    for column in table.columns:
        name = column.name
        evidence[name] = Evidence(Role.IGNORE, "it cannot be used as it stands")
        if is_identifier(table, column) and name not in schema.levels:
            evidence[name] = Evidence(Role.IGNORE, "it identifies rows")
        elif name != target.name:
            with suppress(InputError):
                feature, values = feature_values(column, schema.with_role(name, Role.FREE))
                if pd.Series(values[rows]).nunique() < 2:
                    evidence[name] = Evidence(Role.IGNORE, "it is the same in every row")
                elif feature.is_category:
                    evidence[name] = Evidence(Role.FREE, "its categories have no order")
                else:
                    ordered[name] = values[rows]
    for name, (sign, adjusted) in _with_others_equal(ordered, heights).items():
        known = ~np.isnan(ordered[name])
        evidence[name] = _trend(ordered[name][known], heights[known], sign, adjusted[known])
    return evidence


def _with_others_equal(
    columns: dict[str, Floats], heights: Floats
) -> dict[str, tuple[int, Floats]]:
    """Per column: the sign of its effect if clear, and the classes less the others' effects."""
    spare_rows = len(heights) - len(columns) - 1
    if spare_rows < len(columns) or not columns:
        return dict.fromkeys(columns, (0, heights))
    ranks = pd.DataFrame(columns).rank(pct=True)
    centred = (ranks - ranks.mean()).fillna(0).to_numpy()
    inverse = np.linalg.pinv(centred.T @ centred, hermitian=True)
    effects = inverse @ centred.T @ heights
    rest = heights - heights.mean() - centred @ effects
    errors = np.sqrt(np.diag(inverse) * (rest @ rest) / spare_rows) + 1e-12
    is_clear = np.abs(effects) > stats.t.isf(_SIGNIFICANCE / 2, spare_rows) * errors
    signs = np.sign(effects) * is_clear
    return {
        name: (int(signs[place]), rest + effects[place] * centred[:, place])
        for place, name in enumerate(columns)
    }


def _trend(values: Floats, heights: Floats, held_equal: int, adjusted: Floats) -> Evidence:
    if np.ptp(heights) == 0 or len(values) < 3:
        return Evidence(Role.FREE, "no clear trend")
    groups = _groups_along(values)
    correlation, p_value = stats.spearmanr(values, heights)
    is_clear = p_value <= _SIGNIFICANCE and abs(correlation) >= _WEAKEST_TREND
    alone = int(np.sign(correlation)) if is_clear else 0
    means = np.bincount(groups, heights) / np.bincount(groups)
    unclear = Evidence(Role.FREE, "no clear trend", float(correlation), tuple(means.tolist()))

    if _bends(groups, heights) and _bends(groups, adjusted):
        return replace(unclear, reason="the class both rises and falls along it", is_firm=True)
    if held_equal not in (0, alone):
        reason = f"the class {_MOVES[held_equal]} as it grows, once the others are held equal"
        return replace(unclear, suggested=ROLE_OF_DIRECTION[held_equal], reason=reason)
    if alone:
        reason = f"the class {_MOVES[alone]} as it grows"
        return replace(unclear, suggested=ROLE_OF_DIRECTION[alone], reason=reason, is_firm=True)
    return unclear


def _groups_along(values: Floats) -> Integers:
    wanted = int(np.clip(len(values) // 8, 2, _GROUPS))
    groups = np.unique(values, return_inverse=True)[1]
    if groups.max() < wanted:
        return groups
    shares = (stats.rankdata(values) - 0.5) / len(values)
    return np.unique((shares * wanted).astype(int), return_inverse=True)[1]


def _bends(groups: Integers, heights: Floats) -> bool:
    """Whether the group means stray from every monotone curve by more than chance."""
    sizes = np.bincount(groups)
    if len(sizes) < 3:
        return False
    means = np.bincount(groups, heights) / sizes
    curves = (
        optimize.isotonic_regression(means, weights=sizes, increasing=rising).x
        for rising in (True, False)
    )
    misfit = min(float(sizes @ (means - curve) ** 2) for curve in curves)
    explained = sizes @ (means - heights.mean()) ** 2
    by_chance = np.var(heights - means[groups]) * stats.chi2.isf(_SIGNIFICANCE, len(sizes) - 1)
    return bool(misfit > max(by_chance, _BEND_SHARE * explained))
