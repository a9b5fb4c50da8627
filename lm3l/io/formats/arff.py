"""Reading WEKA's ARFF, and KEEL, which is ARFF with ranges and two more kinds of line."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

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
_ESCAPES = {"t": "\t", "n": "\n", "r": "\r"}
_DATE_PART = re.compile(r"'[^']*'|([A-Za-z])\1*|%")
_DATE_CODES = {
    **{"yyyy": "%Y", "y": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m"},
    **{"dd": "%d", "d": "%d", "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "m": "%M"},
    **{"ss": "%S", "s": "%S", "SSS": "%f", "a": "%p", "EEE": "%a", "EEEE": "%A", "D": "%j"},
    **{"Z": "%z", "X": "%z", "XXX": "%z", "z": "%Z", "%": "%%"},
}


@dataclass(frozen=True)
class _Attribute:
    name: str
    is_numeric: bool = False
    levels: dict[str, None] | None = None  # Of a nominal attribute, in their declared order.
    date_format: str = ""

    def cell(self, value: str) -> str:
        """Check one value of a row, and return it as text."""
        if value in ("", "?"):
            return "?"
        text = _unquoted(value)
        if self.levels is not None and text not in self.levels:
            raise ValueError("The level is not declared.")
        return cell_text(float(text)) if self.is_numeric else text


class _Parser:
    """Reads the header and then the rows, and knows which line it has come to."""

    def __init__(self, text: str) -> None:
        self.line = 0
        self.attributes: list[_Attribute] = []
        self.roles: dict[str, list[str]] = {}  # KEEL's "@input" and "@output".
        self.has_weights = False
        self._lines = self._without_comments(text)

    def read_header(self) -> None:
        for line in self._lines:
            keyword, rest = [*line.split(maxsplit=1), ""][:2]
            keyword = keyword.lower()
            if keyword == "@attribute":
                check_size(1, len(self.attributes) + 1)
                self.attributes.append(_attribute(rest))
            elif keyword.startswith(("@input", "@output")):
                self.roles[keyword.rstrip("s")] = [_unquoted(name) for name in _NAME.findall(rest)]
            elif keyword.startswith("@data") and self.attributes:
                return
        raise ValueError("There is no data.")

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        for line in self._lines:
            if line.endswith("}") and (weight := _WEIGHT.search(line, 1)):
                self.has_weights = True
                line = line[: weight.start()].rstrip().removesuffix(",").rstrip()
            if line.startswith("{") and line.endswith("}"):
                yield self.line, self._sparse_row(line[1:-1].strip())
            else:
                pairs = zip(self.attributes, _values(line), strict=True)
                yield self.line, [attribute.cell(value) for attribute, value in pairs]

    def _sparse_row(self, pairs: str) -> list[str]:
        """Read "index value" pairs. What is left out is 0, or an attribute's first level."""
        row = [next(iter(attribute.levels or ["0"])) for attribute in self.attributes]
        values = _values(pairs) if pairs else []
        for index, value in zip(map(int, values[::2]), values[1::2], strict=True):
            if not 0 <= index < len(row):
                raise ValueError("There is no such attribute.")
            row[index] = self.attributes[index].cell(value)
        return row

    def _without_comments(self, text: str) -> Iterator[str]:
        for self.line, line in enumerate(text.replace("<null>", "?").split("\n"), 1):
            if "%" in line:
                line = _COMMENT.sub(lambda match: match[1] or "", line)
            if line := line.strip():
                yield line


def is_arff(text: str) -> bool:
    return _OPENING.match(text) is not None


def read_arff(text: str, options: ReadOptions) -> Grid:
    parser = _Parser(text)
    try:
        parser.read_header()
        cells, _ = collect_cells(parser.rows())
    except InputError:
        raise
    except ValueError as error:
        raise InputError(
            f"Line {parser.line} is not valid ARFF or KEEL, or does not match the declared "
            "attributes; correct it."
        ) from error
    attributes = dict(enumerate(parser.attributes))
    for column, attribute in attributes.items():
        if attribute.date_format:
            cells[column] = _iso_dates(cells[column], attribute.date_format)
    names = tuple(attribute.name for attribute in parser.attributes)
    declared = _declared(names, parser.roles) if parser.roles else None
    weights = "The rows' instance weights are not used; every row counts once."
    return Grid(
        cells,
        ReadOptions(encoding=options.encoding, day_first=options.day_first, declared=declared),
        names=names,
        stored_numbers=pd.DataFrame({c: a.is_numeric for c, a in attributes.items()}, cells.index),
        notices=(weights,) if parser.has_weights else (),
    )


def _attribute(declaration: str) -> _Attribute:
    if not (found := _NAME.match(declaration)):
        raise ValueError("An attribute has no name.")
    name, kind = _unquoted(found[0]), declaration[found.end() :].strip()
    if kind.lower().startswith(_NUMERIC_TYPES):  # KEEL's range may follow.
        return _Attribute(name, is_numeric=True)
    if kind.lower().startswith("date"):
        return _Attribute(name, date_format=_unquoted(kind[4:].strip()))
    if kind.startswith("{"):
        levels = (_unquoted(level.strip()) for level in _LEVEL.findall(kind.strip("{}")))
        return _Attribute(name, levels=dict.fromkeys(levels))
    if kind.lower() == "relational":
        raise InputError(
            f"{quoted(name)} is a relational attribute, with a table in each cell; "
            "save the file with one value to a cell."
        )
    if kind.lower() != "string":
        raise ValueError("The type is unknown.")
    return _Attribute(name)


def _values(line: str) -> list[str]:
    """Split a line at the commas and spaces outside quotation marks."""
    return _BREAK.sub(lambda match: match[1] or "\n", line).split("\n")


def _unquoted(text: str) -> str:
    if not text.startswith(("'", '"')):
        return text
    if not text[1:].endswith(text[0]):
        raise ValueError("A quotation is not closed.")
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), text[1:-1])


def _iso_dates(cells: pd.Series, notation: str) -> pd.Series:
    """Rewrite dates from Java's `notation` to ISO 8601."""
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


def _declared(names: tuple[str, ...], roles: dict[str, list[str]]) -> Declared:
    """Find the target and the unused columns from KEEL's lists."""
    inputs, outputs = ({*map(folded, roles.get(key, ()))} for key in ("@input", "@output"))
    target = next((name for name in names if folded(name) in outputs), None)
    # Without @outputs, KEEL takes the class to be what @inputs leaves out.
    others = [name for name in names if folded(name) not in inputs] if inputs else []
    target = target or (others[-1] if others else None)
    unused = [name for name in names if name in others or folded(name) in outputs]
    return Declared(target, unused=tuple(name for name in unused if name != target))
