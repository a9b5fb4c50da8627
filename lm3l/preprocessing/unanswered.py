"""Words such as "NR" or "Don't know", which put a case on no step of its column's scale."""

from collections.abc import Sequence

from lm3l.io.scales import carries_numbers, letter_order, proposed_order
from lm3l.io.table import Column, Kind, Table, is_no_answer, is_not_rated, level_key
from lm3l.preprocessing.codes import with_codes_as_gaps

_MOST_WORDS = 1_000


def unanswered_codes(
    table: Table, column: Column, order: Sequence[str] | None, *, is_target: bool
) -> list[str]:
    """Its words to read as gaps. One that the stated `order` lists is a level."""
    listed = {level_key(level) for level in order or ()}
    codes = [
        word for word in _words(column) if is_no_answer(word) and level_key(word) not in listed
    ]
    if not codes or (order is not None and not order):
        return []
    rest = with_codes_as_gaps(table, {column.name: codes})[column.name]
    if order or (rest.kind is not Kind.WORDS and not rest.faults):
        return codes
    if len(rest.levels) < 2:
        return []
    is_scale = proposed_order(rest) or letter_order(rest.levels)
    if is_target:
        return codes if is_scale else [code for code in codes if is_not_rated(code)]
    if not proposed_order(rest) or (len(rest.levels) == 2 and not any(map(is_not_rated, codes))):
        return []  # Yes, no and "don't know" are three answers.
    is_unknown_a_level = not (carries_numbers(rest.levels) or rest.has_declared_order)
    return [] if is_unknown_a_level and "unknown" in map(level_key, codes) else codes


def _words(column: Column) -> Sequence[str]:
    if column.faults:
        return column.text[list(column.faults.lines[:_MOST_WORDS])].unique().tolist()
    return column.levels if len(column.levels) <= _MOST_WORDS else ()
