"""A model in a form that runs where the cases are: as SQL, as a workbook, or by itself."""

from __future__ import annotations

from typing import TYPE_CHECKING

from lm3l.core.errors import InputError
from lm3l.model.ranges import USUAL_RATE
from lm3l.model.saving import model_bytes

if TYPE_CHECKING:
    from lm3l.model.grader import Grader

SQL, WORKBOOK, MODEL = SUFFIXES = (".sql", ".xlsx", ".lm3l")


def check_format(suffix: str, dialect: str | None) -> None:
    if suffix not in SUFFIXES:
        raise InputError(
            f"The file's name must end in {SQL}, {WORKBOOK}, or {MODEL} for the model alone.", "out"
        )
    if dialect and suffix != SQL:
        raise InputError(f"A dialect is for SQL; leave it out, or write a {SQL} file.", "dialect")


def export_bytes(
    model: Grader,
    suffix: str,
    dialect: str | None = None,
    rate: float = USUAL_RATE,
    by_class: bool = True,
) -> bytes:
    """Write the model in the format that a file name's suffix stands for."""
    check_format(suffix, dialect)
    if suffix == SQL:
        from lm3l.model.exporting.sql import sql_text  # Scoring needs neither library.

        return sql_text(model, dialect).encode()
    if suffix == WORKBOOK:
        from lm3l.model.exporting.workbook import card_workbook

        return card_workbook(model)
    return model_bytes(model, rate, by_class)
