"""The flags that commands share, and the study that the table flags describe."""

import csv
import shlex
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from lm3l.classifiers.registry import CLASSIFIERS
from lm3l.cli.console import notify, progress_bar
from lm3l.core.errors import InputError
from lm3l.core.parameters import RANGE_RATES, SWITCH, OneOf, Setting
from lm3l.core.text import listed, quoted
from lm3l.io.reading import file_bytes
from lm3l.io.scales import proposed_order
from lm3l.io.table import ReadOptions, Table
from lm3l.preprocessing.building import build_schema, stated_arguments
from lm3l.preprocessing.codes import with_codes_as_gaps
from lm3l.preprocessing.folds import proposal_sentence, proposed_foldings
from lm3l.preprocessing.proposals import levels_text
from lm3l.preprocessing.schema import OPTIONS, Folding, Role, Schema
from lm3l.preprocessing.sources import Source
from lm3l.study.study import Study

Decorator = Callable[[Any], Any]


def all_of(flags: Sequence[Decorator]) -> Decorator:
    def decorate(command: Any) -> Any:
        for flag in reversed(flags):
            command = flag(command)
        return command

    return decorate


def classifier_flag(meaning: str) -> Decorator:
    names = click.Choice(list(CLASSIFIERS), case_sensitive=False)
    return click.option("--classifier", type=names, help=meaning)


def _checked_rate(_: object, __: object, rate: float | None) -> float | None:
    return rate if rate is None else RANGE_RATES.check("--rate", rate)


rate_flag = click.option(
    "--rate",
    type=float,
    callback=_checked_rate,
    help="How often a range of classes is to hold the true one. [default: 0.9, or a study's own]",
)
scheduler_flag = click.option(
    "--scheduler", metavar="ADDRESS", envvar="LM3L_SCHEDULER", help="Run on this Dask cluster."
)


def flags_for(settings: Mapping[str, Setting], *, with_defaults: bool = True) -> Decorator:
    """Without defaults, a flag that is not given is None."""
    return all_of([_flag(name, about, with_defaults) for name, about in settings.items()])


def _flag(name: str, about: Setting, with_default: bool) -> Decorator:
    allowed = about.allowed
    if allowed is SWITCH:
        return click.option(about.flag, name, is_flag=True, help=about.about)
    if isinstance(allowed, OneOf):
        words = [str(option) for option in allowed.options if option is not None]
        kind: Any = click.Choice(words, case_sensitive=False)
    else:
        kind = int if allowed.whole else float
    return click.option(
        about.flag,
        name,
        type=kind,
        default=about.default if with_default else None,
        show_default=True,
        callback=lambda _, __, value: value if value is None else allowed.check(about.flag, value),
        help=about.about,
    )


_ROLE_FLAGS = {
    Role.DIRECT: "Higher means a higher class. The default for ordered columns.",
    Role.INVERSE: "Higher means a lower class.",
    Role.FREE: "Non-monotonic: counts toward distance but not toward the order.",
    Role.IGNORE: "Leave the column out.",
}
_SCHEMA_FLAGS = [
    click.option("--target", metavar="COL", help="The column of classes."),
    click.option(
        "--auto",
        is_flag=True,
        help="Propose from the data whatever no other flag states, and keep rows with gaps.",
    ),
    *(
        click.option(f"--{role.flag}", multiple=True, metavar="COL", help=meaning)
        for role, meaning in _ROLE_FLAGS.items()
    ),
    click.option(
        "--criterion",
        "criteria",
        multiple=True,
        metavar="COL",
        help="Compare rows on these alone, not on every direct and inverse column.",
    ),
    click.option(
        "--levels",
        multiple=True,
        metavar="COL=LOWEST,...,HIGHEST",
        help="The order of a worded column.",
    ),
    click.option("--missing", multiple=True, metavar="COL=A,B", help="Codes that stand for a gap."),
    flags_for(OPTIONS, with_defaults=False),
]
_READING_FLAGS = [
    click.option("--sheet", metavar="S", help="A workbook's sheet, by name or number."),
    click.option(
        "--header-row",
        type=click.IntRange(min=0),
        metavar="N",
        help="The header's line, counted from 1; 0 for none.",
    ),
    click.option("--separator", metavar="C", help="What parts the cells; a character or 'tab'."),
    click.option("--decimal", metavar="C", help="The decimal mark, '.' or ','."),
    click.option("--encoding", metavar="E", help="Such as utf-8 or cp1252."),
    click.option(
        "--dates",
        type=click.Choice(["day-first", "month-first"]),
        help="How to read a date such as 01/02/2024.",
    ),
]


group_flag = click.option(
    "--group", metavar="COL", help="Rows that share this, such as a firm, stay in one fold."
)
time_flag = click.option(
    "--time", metavar="COL", help="Test each fold on later rows than it learns."
)
fold_flags = all_of([group_flag, time_flag])
reading_flags = all_of(_READING_FLAGS)
table_flags = all_of(_SCHEMA_FLAGS + _READING_FLAGS)


def source_of(path: Path, flags: dict[str, Any]) -> Source:
    options = ReadOptions(
        flags["sheet"],
        flags["header_row"],
        flags["separator"],
        flags["decimal"],
        flags["encoding"],
        flags["dates"] and flags["dates"] == "day-first",
    )
    return Source(path.name, file_bytes(path), options)


def open_study(path: Path, flags: dict[str, Any]) -> Study:
    """Notices wait until the table is accepted, so that a refusal is the only line printed."""
    source = source_of(path, flags)
    with progress_bar():
        table = source.read()
        schema, notices = _schema_of(table, flags)
    study = Study(source, table, schema)
    set_folding(study, flags)
    notify([*table.notices, *notices, *study.dataset.notices])
    if flags["auto"]:
        notify(["These flags repeat the choices:", shlex.join(_plain_flags(table, schema, flags))])
    return study


def propose_folds(study: Study, *, with_time: bool = True) -> None:
    if study.schema.folding_in_use is None:
        notify(
            f"{proposal_sentence(folding)} Give {shlex.join([folding.flag, folding.column])}."
            for folding in proposed_foldings(study.dataset)
            if with_time or not folding.is_time
        )


def set_folding(study: Study, flags: dict[str, Any]) -> None:
    table, schema = study.table, study.schema
    group, time = flags.get("group"), flags.get("time")
    if group is None and time is None:
        return
    if group is not None and time is not None:
        raise InputError("Folds go by group or by time; choose one.", "--group or --time")
    folding = Folding(table[str(group or time or "")].name, is_time=time is not None)
    if folding.column == schema.target:
        raise InputError(
            f"{quoted(schema.target)} is the target; choose another column.", folding.flag
        )
    study.set_folding(folding)


def criteria_offer(study: Study, flags: dict[str, Any]) -> str:
    """For an order that is too sparse: the criteria that would be proposed, if they differ."""
    with suppress(InputError):
        proposed = _schema_of(study.table, flags | {"auto": True, "criteria": ()})[0]
        if set(proposed.criteria_in_use) != set(study.schema.criteria_in_use):
            steps = {"give --auto": not flags["auto"], "leave out --criterion": flags["criteria"]}
            how = " and ".join(step for step, is_needed in steps.items() if is_needed)
            return f"The proposed criteria are {listed(proposed.criteria, 12)}; to use them, {how}."
    return ""


def _schema_of(table: Table, flags: dict[str, Any]) -> tuple[Schema, list[str]]:
    return build_schema(
        table,
        flags["target"],
        [(name, role) for role in Role for name in flags[role.flag]],
        [_column_and_words(table, text, "--levels") for text in flags["levels"]],
        missing=[_column_and_words(table, text, "--missing") for text in flags["missing"]],
        **{name: flags[name] for name in ("auto", "criteria", *OPTIONS)},
    )


def _plain_flags(table: Table, schema: Schema, flags: dict[str, Any]) -> list[str]:
    coded, arguments = with_codes_as_gaps(table, schema.missing), stated_arguments(table, schema)
    arguments["levels"] = {
        name: order
        for name, order in arguments.get("levels", {}).items()
        if tuple(order) != proposed_order(coded[name])
    }
    reading = ("sheet", "header_row", "separator", "decimal", "encoding", "dates")
    arguments |= {name: flags[name] for name in reading if flags[name] is not None}
    words = []
    for name, value in arguments.items():
        flag = "--criterion" if name == "criteria" else f"--{name.replace('_', '-')}"
        if isinstance(value, dict):
            value = [levels_text(*entry) for entry in value.items()]
        for item in value if isinstance(value, list) else [value]:
            words += [flag] if item is True else [flag, str(item)]
    return words


def _column_and_words(table: Table, text: str, flag: str) -> tuple[str, list[str]]:
    """Both may hold "=", and a word in quotation marks may hold a comma."""
    cuts = [place for place, character in enumerate(text) if character == "="]
    cut = next((place for place in cuts if text[:place] in table), cuts[0] if cuts else len(text))
    cells = next(csv.reader([" ".join(text[cut + 1 :].split())], skipinitialspace=True), [])
    words = [word.strip() for word in cells if word.strip()]
    if not words:
        what, form = ("order", "lowest,...,highest") if flag == "--levels" else ("code", "a,b")
        raise InputError(f"{quoted(text)} gives no {what}; write it as COLUMN={form}.", flag)
    return text[:cut], words
