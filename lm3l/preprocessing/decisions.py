"""What was decided about a table in a few sentences, and what is left for its owner to decide."""

import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from lm3l.core.text import counted, listed, quoted
from lm3l.io.scales import proposed_order
from lm3l.io.table import Column, Table
from lm3l.preprocessing.codes import suspicious_codes, with_codes_as_gaps
from lm3l.preprocessing.encoding import Scaling
from lm3l.preprocessing.evidence import Evidence, Finding
from lm3l.preprocessing.proposals import squashed, target_candidates
from lm3l.preprocessing.schema import Role, Schema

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
    """A notice that wants a decision, with the change that its button makes."""

    text: str
    button: str = ""
    change: Callable[[Schema], Schema] | None = None
    flag: str = ""

    @property
    def with_flag(self) -> str:
        return f"{self.text} {self.button} with {self.flag}." if self.flag else self.text


def describe_proposals(
    table: Table, schema: Schema, evidence: Mapping[str, Evidence], *, is_guess: bool
) -> list[str]:
    """For the command line and for programs."""
    sentences = [
        target_guess(table, schema) if is_guess else "",
        classes_guess(table, schema),
        *ignored_sentences(schema, evidence),
        criteria_sentence(schema),
        scaling_sentence(table, schema),
    ]
    return [*filter(None, sentences), *(q.with_flag for q in questions(table, schema, evidence))]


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

    def offer(text: str, button: str, new: Role) -> Question:
        change = partial(Schema.with_roles, roles={name: new})
        return Question(
            f"{quoted(name)} {text}.", button, change, f"--{new.flag} {shlex.quote(name)}"
        )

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
        every = [*schema.missing.get(name, ()), *codes]
        change = partial(Schema.with_missing, name=name, codes=every)
        button = "Read it as a gap" if len(codes) == 1 else "Read them as gaps"
        return Question(text, button, change, f"--missing {shlex.quote(levels_text(name, codes))}")

    if found.finding is Finding.UNREADABLE and is_open:
        text = f"{quoted(name)} is ignored for now. {found.reason}"
        faults = column.faults
        odd = column.text[list(faults.lines)].unique().tolist() if faults else []
        is_stray = faults and faults.flag == "--ignore" and len(odd) <= _MOST_CODES
        yield offer(text, odd) if is_stray else Question(text)
    # A code can be the very thing that hides a trend.
    may_matter = is_open and found.finding in (Finding.NOTHING, Finding.MATTERS)
    if (may_matter or schema.roles[name] is not Role.IGNORE) and (
        codes := suspicious_codes(column)
    ):
        cells = counted(sum(codes.values()), "row")
        text = f"{quoted(name)} is {listed(list(codes))} in {cells}, far from its other values"
        yield offer(f"{text}, which may mean unknown.", list(codes))


def levels_text(name: str, words: list[str]) -> str:
    """As --levels and --missing take it."""
    cells = (w if not {",", '"'} & set(w) else '"{}"'.format(w.replace('"', '""')) for w in words)
    return f"{name}={','.join(cells)}"
