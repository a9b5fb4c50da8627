"""The flags that say how to read a file and what its columns mean."""

import csv
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from lm3l.cli.console import notify, progress_bar
from lm3l.errors import InputError, quoted
from lm3l.study.source import Source
from lm3l.study.study import Study
from lm3l.tables.reading import file_bytes
from lm3l.tables.schema import Role, build_schema
from lm3l.tables.table import ReadOptions, Table

Command = TypeVar("Command", bound=Callable[..., None])

_ROLE_FLAGS = {
    "direct": (Role.DIRECT, "Higher means a higher class. The default for ordered columns."),
    "inverse": (Role.INVERSE, "Higher means a lower class."),
    "free": (Role.FREE, "Non-monotonic: counts toward distance but not toward the order."),
    "ignore": (Role.IGNORE, "Leave the column out."),
}
_SCHEMA_FLAGS = [
    click.option("--target", metavar="COL", help="The column of classes."),
    *(
        click.option(f"--{flag}", multiple=True, metavar="COL", help=meaning)
        for flag, (_, meaning) in _ROLE_FLAGS.items()
    ),
    click.option(
        "--levels",
        multiple=True,
        metavar="COL=LOWEST,...,HIGHEST",
        help="The order of a worded column.",
    ),
    click.option("--bins", type=int, metavar="N", help="Cut a numeric target at its quantiles."),
    click.option("--fill-gaps", is_flag=True, help="Fill gaps instead of dropping their rows."),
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


def _with_flags(flags: list[Callable[[Any], Any]], command: Command) -> Command:
    for flag in reversed(flags):
        command = flag(command)
    return command


def reading_flags(command: Command) -> Command:
    return _with_flags(_READING_FLAGS, command)


def table_flags(command: Command) -> Command:
    return _with_flags(_SCHEMA_FLAGS + _READING_FLAGS, command)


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
    if flags["target"] is None:
        raise InputError("No target is named; say which column holds the classes.", "--target")
    source = source_of(path, flags)
    with progress_bar():
        table = source.read()
    roles = [(name, role) for flag, (role, _) in _ROLE_FLAGS.items() for name in flags[flag]]
    levels = [_column_and_levels(table, text) for text in flags["levels"]]
    schema, notices = build_schema(
        table, flags["target"], roles, levels, flags["bins"], flags["fill_gaps"]
    )
    study = Study(source, table, schema)
    notify([*table.notices, *notices, *study.dataset.notices])
    return study


def _column_and_levels(table: Table, text: str) -> tuple[str, list[str]]:
    """Both may hold "=", and a level in quotation marks may hold a comma."""
    cuts = [place for place, character in enumerate(text) if character == "="]
    cut = next((place for place in cuts if text[:place] in table), cuts[0] if cuts else len(text))
    cells = next(csv.reader([" ".join(text[cut + 1 :].split())], skipinitialspace=True), [])
    levels = [level.strip() for level in cells if level.strip()]
    if not levels:
        raise InputError(
            f"{quoted(text)} gives no order; write it as COLUMN=lowest,...,highest.", "--levels"
        )
    return text[:cut], levels
