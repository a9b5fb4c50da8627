"""WEKA's ARFF, and KEEL, which is ARFF with ranges and two more kinds of line.

The library reads a narrower ARFF than WEKA does, so each line is first put in its plainest form.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import arff
import pandas as pd

from lm3l.core.errors import InputError
from lm3l.core.limits import check_size
from lm3l.core.text import quoted
from lm3l.io.grid import Grid, cell_text, collect_cells
from lm3l.io.table import Declared, ReadOptions, folded

_OPENING = re.compile(r"(?:\s*+%.*+)*+\s*+@(relation|attribute)\b", re.IGNORECASE)
# An unclosed quotation runs to the end of the line, so that no search starts again inside it.
_QUOTED = r"""'(?:[^'\\]|\\.?)*+'?|"(?:[^"\\]|\\.?)*+"?"""
_COMMENT = re.compile(rf"""({_QUOTED})|(?<![^\s,'"}}])%.*|%\s.*""")
_BREAK = re.compile(rf"({_QUOTED})|\s*+,\s*+|\s++")
_NAME = re.compile(rf"{_QUOTED}|[^\s,{{}}]++")
_LEVEL = re.compile(rf"{_QUOTED}|[^\s,][^,]*+")
_WEIGHT = re.compile(r"\{ *[0-9.eE+-]++ *\}$")
_NUMERIC_TYPES = ("real", "integer", "numeric")
_DATE_PART = re.compile(r"'[^']*'|([A-Za-z])\1*|%")
_DATE_CODES = {
    **{"yyyy": "%Y", "y": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m"},
    **{"dd": "%d", "d": "%d", "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "m": "%M"},
    **{"ss": "%S", "s": "%S", "SSS": "%f", "a": "%p", "EEE": "%a", "EEEE": "%A", "D": "%j"},
    **{"Z": "%z", "X": "%z", "XXX": "%z", "z": "%Z", "%": "%%"},
}


@dataclass
class _Seen:
    """What the lines say that the library is not shown."""

    line: int = 0
    names: list[str] = field(default_factory=list)
    date_formats: dict[int, str] = field(default_factory=dict)
    roles: dict[str, list[str]] = field(default_factory=dict)
    has_weights: bool = False


def is_arff(text: str) -> bool:
    return _OPENING.match(text) is not None


def read_arff(text: str, options: ReadOptions) -> Grid:
    seen = _Seen()
    try:
        document = arff.load(_plain_lines(text, seen), return_type=arff.DENSE_GEN)
        cells, _ = collect_cells(
            (seen.line, ["?" if cell is None else cell_text(cell) for cell in row])
            for row in document["data"]
        )
    except InputError:
        raise
    except (arff.ArffException, ValueError, IndexError) as error:
        raise InputError(
            f"Line {seen.line} is not valid ARFF or KEEL, or does not match the declared "
            "attributes; correct it."
        ) from error
    for place, notation in seen.date_formats.items():
        cells[place] = _iso_dates(cells[place], notation)
    kinds = dict(enumerate(kind for _, kind in document["attributes"]))
    weights = "The rows' instance weights are not used; every row counts once."
    return Grid(
        cells,
        ReadOptions(encoding=options.encoding, day_first=options.day_first, declared=_roles(seen)),
        names=tuple(seen.names),
        stored_numbers=pd.DataFrame({p: kind == "REAL" for p, kind in kinds.items()}, cells.index),
        notices=(weights,) if seen.has_weights else (),
    )


def _plain_lines(text: str, seen: _Seen) -> Iterator[str]:
    yield "@relation table"
    is_data = False
    for seen.line, written in enumerate(text.split("\n"), 1):
        line = written.replace("<null>", "?")
        line = (_COMMENT.sub(lambda match: match[1] or "", line) if "%" in line else line).strip()
        if is_data:
            yield _plain_row(line, seen)
            continue
        keyword, rest = [*line.split(maxsplit=1), "", ""][:2]
        keyword = keyword.lower()
        if keyword == "@attribute":
            yield _plain_attribute(rest, seen)
        elif keyword.startswith(("@input", "@output")):
            seen.roles[keyword.rstrip("s")] = [_unquoted(name) for name in _NAME.findall(rest)]
        elif is_data := keyword.startswith("@data"):
            yield keyword


def _plain_attribute(declaration: str, seen: _Seen) -> str:
    """Drop KEEL's ranges. INTEGER would be rounded, and the library has no DATE."""
    if not (name := _NAME.match(declaration)):
        raise ValueError("An attribute has no name.")
    place, kind = len(seen.names), declaration[name.end() :].strip()
    check_size(1, place + 1)
    seen.names.append(_unquoted(name[0]))
    if kind.lower().startswith(_NUMERIC_TYPES):
        kind = "REAL"
    elif kind.lower().startswith("date"):
        if notation := _unquoted(kind[4:].strip()):
            seen.date_formats[place] = notation
        kind = "STRING"
    elif kind.lower() == "relational":
        raise InputError(
            f"{quoted(seen.names[-1])} is a relational attribute, with a table in each cell; "
            "save the file with one value to a cell."
        )
    elif kind.startswith("{"):
        # The library's own test of a list takes exponential time on a faulty one.
        levels = (_unquoted(level.strip()) for level in _LEVEL.findall(kind.strip("{}")))
        escaped = (level.replace("\\", "\\\\").replace("'", "\\'") for level in levels)
        kind = "{'" + "','".join(escaped) + "'}"
    return f"@attribute a{place} {kind}"


def _plain_row(line: str, seen: _Seen) -> str:
    if line.endswith("}") and (weight := _WEIGHT.search(line, 1)):
        seen.has_weights, line = True, line[: weight.start()].rstrip().removesuffix(",").rstrip()
    if line.startswith("{") or not (" " in line or "\t" in line):
        return line
    return _BREAK.sub(lambda match: match[1] or ",", line)


def _unquoted(text: str) -> str:
    if not text.startswith(("'", '"')):
        return text
    return re.sub(r"\\(.)", lambda m: "\t" if m[1] == "t" else m[1], text[1:].removesuffix(text[0]))


def _iso_dates(cells: pd.Series, notation: str) -> pd.Series:
    """`notation` is Java's."""
    refusal = f"Dates written as {quoted(notation)} are not read; save them as yyyy-MM-dd."
    try:
        codes = _DATE_PART.sub(
            lambda part: part[0].strip("'") if part[0][0] == "'" else _DATE_CODES[part[0]], notation
        )
        moments = pd.to_datetime(cells, format=codes, errors="coerce", utc=True)
    except (KeyError, ValueError, re.error) as error:
        raise InputError(refusal) from error
    if len(unread := cells[moments.isna() & (cells != "?")]):
        raise InputError(
            f"Line {unread.index[0]} has {quoted(unread.iloc[0])}, which is not a date written "
            f"as {quoted(notation)}; correct it."
        )
    text = moments.dt.tz_localize(None).astype("str")
    return text.fillna("?")


def _roles(seen: _Seen) -> Declared | None:
    if not seen.roles:
        return None
    inputs, outputs = ({*map(folded, seen.roles.get(key, ()))} for key in ("@input", "@output"))
    target = next((name for name in seen.names if folded(name) in outputs), None)
    # Without @outputs, KEEL takes the class to be what @inputs leaves out.
    others = [name for name in seen.names if folded(name) not in inputs] if inputs else []
    target = target or (others[-1] if others else None)
    unused = [name for name in seen.names if name in others or folded(name) in outputs]
    return Declared(target, unused=tuple(name for name in unused if name != target))
