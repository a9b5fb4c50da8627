"""Proposing the parts of a schema that nobody stated, and explaining each proposal."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lm3l._numerics.arrays import Floats, Integers
from lm3l.core.errors import InputError
from lm3l.core.limits import MAX_CLASSES
from lm3l.core.text import counted, listed, quoted
from lm3l.io.scales import letter_order, proposed_order
from lm3l.io.table import Column, Kind, Table
from lm3l.order.frontier import Frontier, trace_frontier
from lm3l.order.order import Order
from lm3l.preprocessing.codes import suspicious_codes, with_codes_as_gaps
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
    return "".join(name_words(column.name)[-1:])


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
        bare_name = 0.5 * (last in _SURE_NAMES and len(name_words(column.name)) == 1)
        return name + bare_name + place + few + order - 4 * column.gaps / len(table)

    names = [column.name for column in sorted(usable, key=likelihood)[::-1]]
    return list(dict.fromkeys([*filter(None, [table.declared.target]), *names]))


def with_target(table: Table, schema: Schema, name: str) -> Schema:
    """Make a column the target, and guess its classes: bins for numbers, an order for letters."""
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
        if not schema.monotone:  # With nothing else to go on, the class may be a plain formula.
            leaks = [
                n for n in open_roles if found[n].finding is Finding.LEAK and found[n].direction
            ]
            schema = replace(schema, roles={**schema.roles, **{n: found[n].if_used for n in leaks}})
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
        "direct",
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


NOT_AN_INPUT = "Ignored, as the file does not list them as inputs"
_RUNNERS_UP = 3
_MOST_CODES = 5
_IGNORED_AS = {
    Finding.NAMES: "Ignored as names, identifiers or free text",
    Finding.UNUSED: NOT_AN_INPUT,
    Finding.BARE: "Ignored as nearly empty or constant",
    Finding.NOTHING: "Ignored, as the class does not clearly follow them",
}


@dataclass(frozen=True)
class Question:
    """A notice about a column that wants a decision, with the choice that would answer it."""

    text: str
    column: str
    answer: str = ""  # The choice in words, such as "Set it aside".
    role: Role | None = None  # The choice is this role, or else these codes for a gap.
    codes: tuple[str, ...] = ()

    def apply(self, schema: Schema) -> Schema:
        if self.role:
            return schema.with_roles({self.column: self.role})
        return schema.with_missing(self.column, [*schema.missing.get(self.column, ()), *self.codes])

    def as_argument(self) -> str:
        """Spell the choice as Python takes it."""
        if self.role:
            return f"{self.role.argument}={[self.column]!r}"
        return f"missing={ {self.column: list(self.codes)}!r}"


def describe_proposals(
    table: Table,
    schema: Schema,
    evidence: Mapping[str, Evidence],
    spell: Callable[[Question], str],
    *,
    is_guess: bool,
) -> list[str]:
    """Say what was proposed, and what is left to decide. `spell` words each question's answer."""
    sentences = [
        target_guess(table, schema) if is_guess else "",
        classes_guess(table, schema),
        *ignored_sentences(schema, evidence),
        criteria_sentence(schema),
        scaling_sentence(table, schema),
        *(
            f"{asked.text} {asked.answer} with {spell(asked)}." if asked.answer else asked.text
            for asked in questions(table, schema, evidence)
        ),
    ]
    return list(filter(None, sentences))


def target_guess(table: Table, schema: Schema) -> str:
    if schema.target == table.declared.target:
        return f"The target is {quoted(schema.target)}, as the file declares."
    others = [name for name in target_candidates(table) if name != schema.target][:_RUNNERS_UP]
    runners_up = f"; next come {listed(others)}" if others else ""
    return f"The target {quoted(schema.target)} is a guess{runners_up}."


def classes_guess(table: Table, schema: Schema) -> str:
    column = with_codes_as_gaps(table, schema.missing)[schema.target]
    order = schema.levels.get(schema.target)
    if schema.bins:
        return f"{quoted(column.name)} is cut into {schema.bins} bins of about equal size."
    if order and order != proposed_order(column):
        return f"The classes run from {quoted(order[0])}, the lowest, to {quoted(order[-1])}."
    return ""


def code_sentences(missing: Mapping[str, Sequence[str]]) -> list[str]:
    return [
        f"In {quoted(name)}, {listed(codes, 3)} was read as a gap."
        for name, codes in missing.items()
    ]


def ignored_sentences(schema: Schema, evidence: Mapping[str, Evidence]) -> list[str]:
    """The columns that a proposal left out, by reason. Leaks and unreadable ones are questions."""
    left_out = [n for n in schema.proposed.roles if schema.feature_roles.get(n) is Role.IGNORE]
    groups = {
        why: [name for name in left_out if evidence[name].finding is finding]
        for finding, why in _IGNORED_AS.items()
    }
    return [f"{why}: {listed(names, 12)}." for why, names in groups.items() if names]


def criteria_sentence(schema: Schema) -> str:
    criteria, monotone = schema.criteria_in_use, schema.monotone
    names = listed(criteria, 12)
    if len(criteria) == len(monotone):
        return f"Rows are compared on every direct or inverse feature: {names}."
    others = counted(
        len(monotone) - len(criteria), "other feature keeps its", "other features keep their"
    )
    return (
        f"Rows are compared on {counted(len(criteria), 'criterion', 'criteria')}: {names}. "
        f"{others} direction in predictions."
    )


def scaling_sentence(table: Table, schema: Schema) -> str:
    if not schema.proposed.scaling or schema.scaling is not Scaling.RANK:
        return ""
    tails = listed(squashed(table, schema), 3)
    return f"Features are scaled by rank, as a few extreme values would squash {tails}."


def questions(table: Table, schema: Schema, evidence: Mapping[str, Evidence]) -> list[Question]:
    table = with_codes_as_gaps(table, schema.missing)
    return [
        question
        for ask in (_about_the_role, _about_cells)
        for name, found in evidence.items()
        for question in ask(table[name], schema, found)
    ]


def _about_the_role(column: Column, schema: Schema, found: Evidence) -> Iterator[Question]:
    name, role = column.name, schema.roles[column.name]

    def offer(text: str, answer: str, new: Role) -> Question:
        return Question(f"{quoted(name)} {text}.", name, answer, new)

    if role is Role.IGNORE:
        if found.finding is Finding.LEAK and name in schema.proposed.roles:
            yield offer(f"is set aside as a leak: {found.reason}", "Bring it back", found.if_used)
    elif found.contradicts(role):
        text = f"is marked {role}, but in this table {found.direction_reason}"
        yield offer(text, f"Mark it {found.if_used}", found.if_used)
    elif found.finding is Finding.LEAK:
        yield offer(f"looks like a leak: {found.reason}", "Set it aside", Role.IGNORE)
    elif found.giveaway.is_strong and name in schema.proposed.roles:
        strength = (
            "can be read off the class"
            if found.giveaway.follows_from_class
            else f"is very strong: alone it gives the class of {found.giveaway.right:.0%} of rows"
        )
        text = f"{strength}. It stays, but check that it is known before the grading"
        yield offer(text, "Set it aside", Role.IGNORE)


def _about_cells(column: Column, schema: Schema, found: Evidence) -> Iterator[Question]:
    name = column.name
    is_open = name in schema.proposed.roles

    def offer(text: str, codes: list[str]) -> Question:
        answer = "Read it as a gap" if len(codes) == 1 else "Read them as gaps"
        return Question(text, name, answer, codes=tuple(codes))

    if found.finding is Finding.UNREADABLE and is_open:
        text = f"{quoted(name)} is ignored for now. {found.reason}"
        faults = column.faults
        odd = column.text[list(faults.lines)].unique().tolist() if faults else []
        is_stray = faults and faults.argument == "ignore" and len(odd) <= _MOST_CODES
        yield offer(text, odd) if is_stray else Question(text, name)
    # A code can be the very thing that hides a trend.
    may_matter = is_open and found.finding in (Finding.NOTHING, Finding.MATTERS)
    if (may_matter or schema.roles[name] is not Role.IGNORE) and (
        codes := suspicious_codes(column)
    ):
        cells = counted(sum(codes.values()), "row")
        text = f"{quoted(name)} is {listed(list(codes))} in {cells}, far from its other values"
        yield offer(f"{text}, which may mean unknown.", list(codes))
