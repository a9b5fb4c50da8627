"""What a table's columns mean: the target, each feature's role, and level orders."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

import numpy as np

from lm3l.errors import InputError, listed, quoted
from lm3l.numerics.arrays import Integers
from lm3l.tables.scales import known_order
from lm3l.tables.table import Column, Kind, Table, folded

DEFAULT_BINS = 5
_MOST_UNBINNED_CLASSES = 12
_LONGEST_ROW_NAME = 120
_TARGET_NAME = re.compile(r"(^|[ _])(class|target|label|grade|rating|outcome|decision)$")
_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[ _.-])(id|no\.?|nr\.?|number|key|code|ref|index|row|#)$|^(id[ _]|unnamed: ))"
    r"|[a-z]I[Dd]$|^column 1$"
)


class Role(StrEnum):
    DIRECT = "direct"
    INVERSE = "inverse"
    FREE = "non-monotonic"
    IGNORE = "ignore"

    @property
    def direction(self) -> int:
        return {Role.DIRECT: 1, Role.INVERSE: -1}.get(self, 0)


ROLE_OF_DIRECTION = {1: Role.DIRECT, -1: Role.INVERSE, 0: Role.FREE}


@dataclass(frozen=True)
class LabelEdit:
    """Each of `rows` takes the grade that its donor has in the file. Both are table positions.

    Naming a donor, not a class, keeps an edit meaningful when the bins or their order change.
    """

    target: str
    rows: tuple[int, ...]
    donors: tuple[int, ...]


@dataclass(frozen=True)
class Schema:
    """`roles` covers every column; the target's is kept for when it is a feature again."""

    target: str
    roles: Mapping[str, Role]
    levels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # Lowest first.
    bins: int | None = None
    fill_gaps: bool = False
    edits: tuple[LabelEdit, ...] = ()  # Oldest first. Those for another target lie dormant.

    def without_last_edit(self) -> "Schema":
        last = max(at for at, edit in enumerate(self.edits) if edit.target == self.target)
        return replace(self, edits=self.edits[:last] + self.edits[last + 1 :])

    def with_role(self, name: str, role: Role) -> "Schema":
        return replace(self, roles={**self.roles, name: role})

    def with_levels(self, name: str, levels: Sequence[str]) -> "Schema":
        others = {column: order for column, order in self.levels.items() if column != name}
        return replace(self, levels=others | ({name: tuple(levels)} if levels else {}))

    def with_target(self, column: Column) -> "Schema":
        return replace(self, target=column.name, bins=_proposed_bins(column))


def propose_schema(table: Table) -> Schema:
    """A first schema, with the likeliest target."""
    usable = [c for c in table.columns if not is_identifier(table, c) and c.distinct > 0]
    named = [column for column in usable if _TARGET_NAME.search(folded(column.name))]
    target = (named or usable or list(table.columns))[-1]
    return replace(build_schema(table, target.name)[0], bins=_proposed_bins(target))


def build_schema(
    table: Table,
    target: str,
    roles: Sequence[tuple[str, Role]] = (),
    levels: Sequence[tuple[str, Sequence[str]]] = (),
    bins: int | None = None,
    fill_gaps: bool = False,
) -> tuple[Schema, list[str]]:
    """Complete what the user said with defaults, and give a notice for each default."""
    target = table[target].name
    stated = _stated_roles(table, target, roles)
    orders: dict[str, tuple[str, ...]] = {}
    for given, stated_order in levels:
        if orders.setdefault(table[given].name, tuple(stated_order)) != tuple(stated_order):
            raise InputError(f"{quoted(given)} is given two orders; keep one.", "--levels")
    if bins and orders.get(target):
        raise InputError(f"{quoted(target)} is given both bins and levels; keep one.")
    notices = []
    defaults: dict[str, list[str]] = {}
    all_roles = {}
    for column in table.columns:
        name = column.name
        if name not in orders and (order := proposed_order(column)):
            orders[name] = order
            if stated.get(name) is not Role.IGNORE:
                is_declared = column.has_declared_order and order == column.levels
                source = "as the file declares" if is_declared else "as is usual"
                notices.append(f"Ordered {quoted(name)} {source}: {listed(order, 10)}.")
        role, reason = default_role(table, column, is_ordered=bool(orders.get(name)))
        all_roles[name] = stated.get(name, role)
        if name not in stated and name != target:
            defaults.setdefault(reason, []).append(name)
    notices += [f"{reason}: {listed(names, 12)}." for reason, names in defaults.items()]
    orders = {name: order for name, order in orders.items() if order}
    return Schema(target, all_roles, orders, bins, fill_gaps), notices


def _stated_roles(table: Table, target: str, roles: Sequence[tuple[str, Role]]) -> dict[str, Role]:
    stated: dict[str, Role] = {}
    for given, role in roles:
        name = table[given].name
        if name == target:
            raise InputError(f"{quoted(name)} is the target, so it cannot be given a role too.")
        if stated.setdefault(name, role) is not role:
            raise InputError(f"{quoted(name)} is marked both {stated[name]} and {role}; keep one.")
    return stated


def proposed_order(column: Column) -> tuple[str, ...] | None:
    """The order that the file declares, or else that of a well-known scale."""
    if column.kind is not Kind.WORDS:
        return None
    known = known_order(column.levels)
    # {high, low, medium} is a list of a scale's levels, not a new order for them.
    is_jumbled = known is not None and column.levels not in (known, known[::-1])
    return column.levels if column.has_declared_order and not is_jumbled else known


def default_role(table: Table, column: Column, *, is_ordered: bool) -> tuple[Role, str]:
    if is_ordered:
        return Role.DIRECT, "Taken as direct"
    if column.gaps == len(table):
        return Role.IGNORE, "Ignored as empty"
    if is_identifier(table, column):
        return Role.IGNORE, "Ignored as row numbers or identifiers"
    if column.kind is Kind.WORDS:
        return Role.FREE, "Taken as non-monotonic, having no order"
    return Role.DIRECT, "Taken as direct"


def is_identifier(table: Table, column: Column) -> bool:
    values = column.values[~np.isnan(column.values)]
    is_named_so = _IDENTIFIER_NAME.search(column.name) is not None
    if column.kind is Kind.DATE or len(values) < 3:
        return False
    if column.kind is Kind.WORDS:
        mostly_distinct = len(column.levels) >= 0.9 * len(values)
        return mostly_distinct and proposed_order(column) is None
    if not (is_named_so or column is table.columns[0]):
        return False
    counts_rows = values[0] in (0, 1) and len(values) >= 10 and (np.diff(values) == 1).all()
    whole_and_distinct = (values % 1 == 0).all() and column.distinct >= 0.9 * len(values)
    return bool(counts_rows or (is_named_so and whole_and_distinct))


def _proposed_bins(target: Column) -> int | None:
    many = target.kind is not Kind.WORDS and target.distinct > _MOST_UNBINNED_CLASSES
    return DEFAULT_BINS if many else None


def row_names(table: Table, positions: Integers) -> list[str]:
    """By the table's own identifier where it has one, and else by line in the file."""
    # A few remarks down the side are all different too, but name nothing.
    identifiers = [c for c in table.columns if is_identifier(table, c) and 2 * c.gaps < len(table)]
    # A blank-named first column is a saved index, which says less than the line does.
    named = [
        column for column in identifiers if column.kind is Kind.WORDS or column.name != "column 1"
    ]
    lines = [f"line {line}" for line in table.lines[positions]]
    if not named:
        return lines
    column = max(named, key=lambda c: (c.distinct, _IDENTIFIER_NAME.search(c.name) is not None))
    texts, repeated = (
        column.text.iloc[positions],
        column.text.duplicated(keep=False).iloc[positions],
    )
    return [
        line if not text else f"{text} ({line})" if is_repeated else text
        for text, is_repeated, line in zip(
            texts.str[:_LONGEST_ROW_NAME].tolist(), repeated.tolist(), lines, strict=True
        )
    ]
