"""Stata and SPSS, whose numbers can stand for labels."""

import io
from concurrent.futures import BrokenExecutor
from dataclasses import replace
from functools import cache
from typing import Any

import pandas as pd

from lm3l.core.errors import InputError
from lm3l.core.limits import MAX_CELLS, MAX_ROWS
from lm3l.io.archives import check_unpacked_bytes
from lm3l.io.formats.parquet import frame_grid
from lm3l.io.gaps import is_no_answer
from lm3l.io.grid import Grid, cell_text, check_size
from lm3l.io.scales import known_order
from lm3l.io.table import ReadOptions, folded

# Before Stata 13, a file starts with its version, its byte order and a 1.
STATA_SIGNATURES = (
    b"<stata_dta>",
    *(bytes([version, order, 1]) for version in range(104, 116) for order in (1, 2)),
)
SPSS_SIGNATURES = (b"$FL2", b"$FL3")
_IDLE_SECONDS = 10


def read_labelled(data: bytes, options: ReadOptions) -> Grid:
    about = _load(data, metadataonly=True, encoding=options.encoding)[1]
    rows = about.number_rows or 0  # An SPSS file need not say.
    check_size(rows, about.number_columns)
    check_unpacked_bytes(rows * sum(about.variable_storage_width.values()))
    most = min(MAX_ROWS, MAX_CELLS // max(1, about.number_columns))
    frame, about = _load(data, row_limit=most + 1, encoding=options.encoding)
    if frame.empty:
        raise InputError("The table has no rows; add the cases to it.")
    orders = {}
    for place, name in enumerate(frame):
        if labels := about.variable_value_labels.get(name):
            frame[name], levels = _with_labels(frame[name], labels)
            if _is_an_order(levels, about.variable_measure.get(name)):
                orders[place] = levels
    return replace(frame_grid(frame, options), declared_levels=orders)


def _load(data: bytes, **arguments: Any) -> tuple[pd.DataFrame, Any]:
    import pyreadstat

    read = pyreadstat.read_sav if data.startswith(SPSS_SIGNATURES) else pyreadstat.read_dta
    try:
        frame, about = _other_process().submit(read, io.BytesIO(data), **arguments).result()
    except Exception as error:  # The library raises most kinds, for one damage or another.
        if isinstance(error, BrokenExecutor):
            _other_process.cache_clear()
        raise InputError(
            "The Stata or SPSS file is damaged, or its text is in another encoding; save the "
            "table again, or give the encoding.",
            "--encoding",
        ) from error
    return frame, about


@cache
def _other_process() -> Any:
    """A damaged file can crash the library, and would take every visitor's server with it."""
    from joblib.externals.loky import ProcessPoolExecutor

    return ProcessPoolExecutor(1, timeout=_IDLE_SECONDS, env={"PYTHONFAULTHANDLER": ""})


def _with_labels(codes: pd.Series, labels: dict[Any, str]) -> tuple[pd.Series, tuple[str, ...]]:
    """With its labels in the order of their codes, unless only a few of its numbers have one."""
    used = sorted(codes.dropna().unique())
    labels = {code: label.strip() for code, label in labels.items() if label.strip()}
    if all(code in labels for code in used):
        levels = tuple(dict.fromkeys(labels[code] for code in used))
        return codes.map(labels), levels if pd.api.types.is_numeric_dtype(codes) else ()
    unanswered = {code: label for code, label in labels.items() if is_no_answer(label)}
    if unanswered.keys().isdisjoint(used):
        return codes, ()
    return codes.map({code: unanswered.get(code, cell_text(code)) for code in used}), ()


def _is_an_order(levels: tuple[str, ...], measure: str | None) -> bool:
    """Codes that follow the alphabet were given by a program, and a scale has its own order."""
    answers = [level for level in levels if not is_no_answer(level)]
    if measure == "nominal" or len(answers) < 2 or known_order(answers):
        return False
    return measure == "ordinal" or answers not in (sorted(answers), sorted(answers, key=folded))
