"""WEKA's ARFF, and KEEL, which is ARFF with ranges and two more kinds of line."""

import re
from collections.abc import Iterator

import arff
import pandas as pd

from lm3l.core.errors import InputError
from lm3l.files.grid import Grid, collect_cells
from lm3l.files.table import ReadOptions

_FLAGS = re.IGNORECASE | re.MULTILINE
_OPENING = re.compile(r"(?:\s*+%.*+)*+\s*+@(relation|attribute)\b", re.IGNORECASE)
_KEEL_ROLES = re.compile(r"^[ \t]*@(in|out)puts?\b.*$", _FLAGS)
_ATTRIBUTE = re.compile(
    r"""^[ \t]*@attribute[ \t]+('[^'\n]*'|"[^"\n]*"|[^\s{]+)[ \t]*(.*)$""", _FLAGS
)
_NUMERIC_TYPES = ("real", "integer", "numeric")


def is_arff(text: str) -> bool:
    return _OPENING.match(text) is not None


def read_arff(text: str, options: ReadOptions) -> Grid:
    # Lines are blanked, never removed, so that line numbers stay true.
    plain = _ATTRIBUTE.sub(_plain_attribute, _KEEL_ROLES.sub("", text)).replace("<null>", "?")
    plain = re.sub(r"^[ \t]*@relation\b.*$", "@relation table", plain, flags=_FLAGS)
    line = 0

    def counted_lines() -> Iterator[str]:
        nonlocal line
        for line, content in enumerate(plain.split("\n"), 1):  # noqa: B007
            yield content

    try:
        document = arff.load(counted_lines(), return_type=arff.DENSE_GEN)
        cells, _ = collect_cells(
            (line, ["?" if cell is None else _text(cell) for cell in row])
            for row in document["data"]
        )
    except InputError:
        raise
    except (arff.ArffException, ValueError) as error:
        raise InputError(
            f"Line {line} is not valid ARFF or KEEL, or does not match the declared "
            "attributes; correct it."
        ) from error
    kinds = dict(enumerate(kind for _, kind in document["attributes"]))
    return Grid(
        cells,
        ReadOptions(encoding=options.encoding, day_first=options.day_first),
        names=tuple(name for name, _ in document["attributes"]),
        stored_numbers=pd.DataFrame({p: kind == "REAL" for p, kind in kinds.items()}, cells.index),
        declared_levels={p: tuple(kind) for p, kind in kinds.items() if isinstance(kind, list)},
    )


def _plain_attribute(match: re.Match[str]) -> str:
    """Drop KEEL's ranges. INTEGER would be rounded, and the library has no DATE."""
    name, kind = match[1], match[2].strip()
    if kind.lower().startswith(_NUMERIC_TYPES):
        kind = "REAL"
    elif kind.lower().startswith("date"):
        kind = "STRING"
    return f"@attribute {name} {kind}"


def _text(cell: float | str) -> str:
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else cell
