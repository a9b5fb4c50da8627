"""Filling in the parts of a schema that are left to the data."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from lm3l._numerics.arrays import Floats, Integers
from lm3l.core.errors import InputError
from lm3l.core.limits import MAX_CLASSES
from lm3l.core.text import listed, quoted
from lm3l.io.scales import letter_order, proposed_order
from lm3l.io.table import Column, Kind, Table
from lm3l.order.frontier import Frontier, trace_frontier
from lm3l.order.order import Order
from lm3l.preprocessing.codes import with_codes_as_gaps
from lm3l.preprocessing.dataset import feature_values
from lm3l.preprocessing.encoding import Scaling
from lm3l.preprocessing.evidence import Evidence, Finding, gather_evidence, graded_sample
from lm3l.preprocessing.names import holds_codes, is_identifier, name_words
from lm3l.preprocessing.schema import DEFAULT_BINS, Role, Schema

_FEW_CLASSES, _MOST_NOTCHES = 12, 25
_SQUASHED = 0.25  # The share of its range that the middle 90% of a column's values span.
_SURE_NAMES = {"class", "target", "label", "grade", "rating", "outcome", "decision"}
_LIKELY_NAMES = {"y", "quality", "risk", "severity", "tier", "band", "stage", "result", "score"}


def _last_word(column: Column) -> str:
    return "".join(name_words(column)[-1:])


def target_candidates(table: Table) -> list[str]:
    """The columns that could hold the classes, likeliest first."""
    usable = [
        column
        for column in table.columns
        if (column.distinct > 1 or _last_word(column) in _SURE_NAMES)
        and column.kind is not Kind.DATE
        and len(column.levels) <= _MOST_NOTCHES
        and not (is_identifier(table, column) or holds_codes(column))
    ]

    def likelihood(column: Column) -> float:
        last = _last_word(column)
        name = 3 * (last in _SURE_NAMES) + 1.5 * (last in _LIKELY_NAMES)
        place = 2.75 * (column is usable[-1]) + 0.5 * (column is usable[0])
        few = 1 if column.distinct == 2 else 2 if _is_a_scale(column) else 0
        is_ordered = proposed_order(column) or letter_order(column.levels)
        order = 0 if column.kind is Kind.NUMBER else 0.5 if is_ordered else -1.5
        bare_name = 0.5 * (last in _SURE_NAMES and len(name_words(column)) == 1)
        return name + bare_name + place + few + order - 4 * column.gaps / len(table)

    names = [column.name for column in sorted(usable, key=likelihood)[::-1]]
    return list(dict.fromkeys([*filter(None, [table.declared.target]), *names]))


def with_target(table: Table, schema: Schema, name: str) -> Schema:
    """With a guess at its classes: bins for many numbers, and an order for letters."""
    column = with_codes_as_gaps(table, schema.missing)[name]
    schema = replace(schema, target=column.name, bins=None)
    if column.name in schema.levels:
        return schema
    if column.kind is not Kind.WORDS:
        return replace(schema, bins=None if _is_a_scale(column) else DEFAULT_BINS)
    # Of two classes, either order gives the same pairs once the directions follow it.
    either = sorted(column.levels) if len(column.levels) == 2 else []
    guess = letter_order(column.levels) if len(column.levels) <= MAX_CLASSES else None
    return schema.with_levels(column.name, guess or either)


def _is_a_scale(column: Column) -> bool:
    """Few values, or the notches of a scale: whole numbers with hardly a hole between them."""
    if column.distinct <= _FEW_CLASSES:
        return True
    known = column.values[~np.isnan(column.values)]
    return bool(np.ptp(known) < _MOST_NOTCHES and (known % 1 == 0).all())


def with_proposals(
    table: Table,
    schema: Schema,
    among: Integers | None = None,
    evidence: dict[str, Evidence] | None = None,
) -> Schema:
    """The schema with its proposed parts chosen afresh, from the rows `among` or from all."""
    proposed = schema.proposed
    if not proposed:
        return schema
    if open_roles := [name for name in proposed.roles if name != schema.target]:
        found = evidence or gather_evidence(table, schema, among)
        named = () if proposed.criteria else schema.criteria
        roles = {n: found[n].if_criterion if n in named else found[n].suggested for n in open_roles}
        schema = replace(schema, roles={**schema.roles, **roles})
    if proposed.criteria and schema.monotone:
        names, frontier = frontier_of(table, schema, among)
        schema = replace(schema, criteria=tuple(names[: proposed.steps or frontier.proposed]))
    if proposed.scaling:
        schema = replace(
            schema, scaling=Scaling.RANK if squashed(table, schema, among) else Scaling.RANGE
        )
    return schema


def require_order(schema: Schema, evidence: Mapping[str, Evidence]) -> None:
    """Refuse proposals that found no monotone feature, for the likeliest cause."""
    if schema.monotone or not schema.proposed.roles:
        return
    found = {name: evidence[name] for name in schema.proposed.roles if name != schema.target}
    if unreadable := [e.reason for e in found.values() if e.finding is Finding.UNREADABLE]:
        raise InputError(unreadable[0])
    leaks = [name for name, e in found.items() if e.finding is Finding.LEAK]
    aside = f", with {listed(leaks)} set aside for giving the class away" if leaks else ""
    raise InputError(
        f"No feature clearly follows {quoted(schema.target)} one way{aside}, so the data suggests "
        "no order; choose another target, or mark a feature that you know to be monotone.",
        "--direct or --inverse",
    )


def frontier_of(
    table: Table, schema: Schema, among: Integers | None = None
) -> tuple[list[str], Frontier]:
    """The monotone features in the order in which the frontier takes them up."""
    table = with_codes_as_gaps(table, schema.missing)
    rows, classes = graded_sample(table, schema, among)
    names = schema.monotone
    values = np.column_stack([feature_values(table[name], schema)[1][rows] for name in names])
    frontier = trace_frontier(Order.of(values, [schema.roles[n].direction for n in names]), classes)
    return [names[step.column] for step in frontier.steps], frontier


def squashed(table: Table, schema: Schema, among: Integers | None = None) -> list[str]:
    """The features in use whose tails leave most of their rows in a sliver of their range."""
    table = with_codes_as_gaps(table, schema.missing)
    rows = graded_sample(table, schema, among)[0]
    return [
        name
        for name, role in schema.feature_roles.items()
        if role is not Role.IGNORE
        and table[name].kind is not Kind.WORDS
        and has_long_tails(table[name].values[rows])
    ]


def has_long_tails(values: Floats) -> bool:
    known = values[~np.isnan(values)] / 2
    if len(np.unique(known)) <= _FEW_CLASSES:
        return False
    low, high = np.quantile(known, [0.05, 0.95], method="nearest")
    return bool(high - low < _SQUASHED * np.ptp(known))
