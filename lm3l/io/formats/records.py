"""JSON: a list of records, one record to a line, records by their names, or whole columns."""

import json
import re
from collections.abc import Iterator
from typing import Any

from lm3l.core.errors import InputError
from lm3l.core.limits import check_size
from lm3l.core.text import quoted
from lm3l.io.grid import Grid, collect_values
from lm3l.io.table import ReadOptions

# A comment or a Markdown fence above it is no JSON, but the refusal should say so.
_OPENING = re.compile(r'(?:\s*+(?://|/\*|#|```).*+)*+\s*+(?:\{\s*+["}]|\[\s*+[\[{\]])')
_SPACE = re.compile(r"\s*")
_NO_RECORDS = (
    "The JSON file is not a table; save it as one list of records, each with a case's names "
    "and values."
)


def is_json(text: str) -> bool:
    return _OPENING.match(text) is not None


def read_json(text: str, options: ReadOptions) -> Grid:
    """Read JSON as a grid, whose lines count the records from 1."""
    try:
        documents = list(_documents(text))
        found = _records_in(documents[0]) if len(documents) == 1 else documents
        check_size(len(found), 1)
        if not found or not all(isinstance(record, dict) for record in found):
            raise InputError(_NO_RECORDS)
        records = [dict(_flattened(record)) for record in found]
        names = tuple(dict.fromkeys(name for record in records for name in record))
        check_size(len(records), len(names))
        "".join(names).encode()  # Raises on half a character, as a cell does.
        rows = {line: [*map(record.get, names)] for line, record in enumerate(records, 1)}
        cells, stored = collect_values(rows)
    except json.JSONDecodeError as error:
        raise InputError(
            f"Line {error.lineno} is not valid JSON at {quoted(text[error.pos :][:20])} "
            f"({error.msg.lower()}); correct it."
        ) from error
    except InputError:
        raise
    except (RecursionError, ValueError) as error:
        raise InputError(_NO_RECORDS) from error
    reading = ReadOptions(
        decimal=options.decimal, encoding=options.encoding, day_first=options.day_first
    )
    return Grid(cells, reading, names=names, stored_numbers=stored)


def _documents(text: str) -> Iterator[Any]:
    decoder, place, count = json.JSONDecoder(), 0, 0
    while (space := _SPACE.match(text, place)) and space.end() < len(text):
        document, place = decoder.raw_decode(text, space.end())
        check_size(count := count + 1, 1)
        yield document


def _records_in(document: Any) -> list[Any]:
    if isinstance(document, list):
        return document
    parts = list(document.values())
    lists = [part for part in parts if isinstance(part, list) and part]
    if wrapped := [part for part in lists if isinstance(part[0], dict)]:
        return max(wrapped, key=len)
    if _is_keyed_by_case(document):
        key = "id" if all("id" not in part for part in parts) else ""
        return [{key: name} | part for name, part in document.items()]
    names, rows = document.get("columns"), document.get("data")
    if not (isinstance(names, list) and isinstance(rows, list)):
        names, rows = list(document), _rows_of(parts)
    if not all(isinstance(row, list | tuple) and len(row) == len(names) for row in rows):
        raise InputError(_NO_RECORDS)
    return [dict(zip(map(str, names), row, strict=True)) for row in rows]


def _is_keyed_by_case(document: dict[str, Any]) -> bool:
    """Tell {case: {column: value}} from pandas' {column: {case: value}}."""
    parts = list(document.values())
    if not parts or not all(isinstance(part, dict) for part in parts):
        return False
    inner = list(dict.fromkeys(key for part in parts for key in part))
    if sum(map(len, parts)) <= len(parts) * len(inner) / 2:  # The groups of one nested record.
        return False

    def signs_of_cases(names: list[str], cells: list[list[Any]]) -> tuple[bool, bool, int]:
        """Give the signs of cases: numbered, of both words and numbers, and many."""
        kinds = ({isinstance(cell, str) for cell in own if cell is not None} for own in cells)
        return all(map(str.isdigit, names)), all(len(kind) > 1 for kind in kinds), len(names)

    by_inner = [[part.get(key) for part in parts] for key in inner]
    by_outer = [list(part.values()) for part in parts]
    return signs_of_cases(list(document), by_outer) > signs_of_cases(inner, by_inner)


def _rows_of(parts: list[Any]) -> list[Any]:
    """Turn whole columns, as lists or by row name, into rows. Anything else is one record."""
    if all(isinstance(part, list) for part in parts):
        return list(zip(*parts, strict=True))
    if all(isinstance(part, dict) and part.keys() == parts[0].keys() for part in parts):
        return [[part[row] for part in parts] for row in parts[0]]
    return [parts]


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
