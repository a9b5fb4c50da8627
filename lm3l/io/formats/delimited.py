"""CSV and its relatives."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lm3l.core.errors import InputError
from lm3l.core.limits import MAX_CELLS, check_size
from lm3l.core.progress import report
from lm3l.core.text import quoted
from lm3l.io.grid import COMMENT, Batch, Grid, collect_batches, in_batches
from lm3l.io.table import ReadOptions, folded

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": " "}
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 100, 20_000
_PIECE_CHARACTERS = 2**21
_COMMENT_LINES = re.compile(rf"(?:\s*+(?:{COMMENT}).*+)*+")
_LONG_RUN = re.compile(r"""([^,;\t| \n"]{40})[^,;\t| \n"]+""")
_EXCEL_HINT = re.compile(r'\A"?sep=(.)"?[,;]*$', re.IGNORECASE | re.MULTILINE)


def read_delimited(text: str, options: ReadOptions, expected: Sequence[str]) -> Grid:
    hint = _EXCEL_HINT.match(text)
    if hint:
        text = text[hint.end() :]
    separator = _named(options.separator or (hint and hint[1]) or _detect_separator(text, expected))
    report(0.0)
    n_lines = text.count("\n") + 1
    if len(text) > MAX_CELLS and separator != " " and text.count(separator) > MAX_CELLS:
        check_size(n_lines, text.count(separator) // n_lines + 1)
    cells, widths = collect_batches(_batches(text, separator, n_lines))
    return Grid(cells, replace(options, separator=separator), widths=widths)


def _named(separator: str) -> str:
    character = {**SEPARATORS, "\\t": "\t"}.get(separator.lower(), separator)
    if len(character) != 1 or character in '"\r\n':
        raise InputError(
            f"{quoted(separator)} cannot be the separator; give one character, or the word tab.",
            "separator",
        )
    return character


def _is_one_column(sample: str, expected: Sequence[str]) -> bool:
    """Whether the only column wanted has its name on a line to itself, and not as a title."""
    if len(expected) != 1:
        return False
    name = folded(expected[0])
    heading = re.compile(rf'(?:^|[,;|"]) ?{re.escape(name)} ?(?:[,;|"]|$)')
    lines = map(folded, sample.replace("\t", "|").splitlines())
    mentions = [line for line in lines if heading.search(line)]
    return bool(mentions) and mentions[-1] in (name, f'"{name}"')


def _detect_separator(text: str, expected: Sequence[str]) -> str:
    comments = _COMMENT_LINES.match(text)
    start = comments.end() if comments else 0
    opening = text[start : start + _SAMPLE_CHARACTERS].lstrip("\n") or text[:_SAMPLE_CHARACTERS]
    lines = (line for line in io.StringIO(opening) if line.strip())
    sample = "".join(islice(lines, _SAMPLE_LINES))
    if _is_one_column(sample, expected):
        return "\t"  # Its commas and spaces belong to the cells.
    # Spaces turn up inside cells too often to compete with a mark that most lines have.
    marks = [mark for mark in ",;\t|" if 2 * sample.count(mark) >= sample.count("\n") > 0]
    candidates = marks or list(SEPARATORS.values())
    if len(candidates) == 1:
        return candidates[0]
    from clevercsv import Detector  # It is slow to import, and most files have one candidate.

    # The library fails on a NUL, and its patterns take quadratic time on a long cell.
    sample = _LONG_RUN.sub(r"\1", sample.replace("\0", ""))
    dialect = Detector().detect(sample, delimiters=candidates) if sample else None
    return (dialect and dialect.delimiter) or candidates[0]


def _batches(text: str, separator: str, n_lines: int) -> Iterator[Batch]:
    """Split text into cells: by Python's reader up to the last quotation mark, then by Arrow.

    Past that mark a separator always parts cells. Arrow's split halves the time to read a large
    file.
    """
    last_quote = len(text) if separator == " " else text.rfind('"')
    cut = 0 if last_quote < 0 else text.find("\n", last_quote) + 1 or len(text)
    return chain(
        in_batches(_quoted_rows(text[:cut], separator, n_lines)),
        _plain_batches(text, cut, separator),
    )


def _plain_batches(text: str, start: int, separator: str) -> Iterator[Batch]:
    line = text.count("\n", 0, start) + 1
    while start < len(text):
        report(start / len(text))
        end = text.find("\n", start + _PIECE_CHARACTERS) + 1 or len(text)
        piece = pa.array([text[start:end].removesuffix("\n")], pa.large_string())
        lines = pc.split_pattern(piece, "\n").flatten()
        yield line + np.arange(len(lines)), pc.split_pattern(lines, separator)
        start, line = end, line + len(lines)


def _quoted_rows(text: str, separator: str, n_lines: int) -> Iterator[tuple[int, list[str]]]:
    if separator != " " and '" ' in text:
        text = re.sub(rf'" +(?={re.escape(separator)}|$)', '"', text, flags=re.MULTILINE)
    lines = (match[0] for match in re.finditer(r"[^\n]*\n|[^\n]+", text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
            if line % 10_000 == 0:
                report(line / n_lines)
    except csv.Error as error:
        raise InputError(
            f"Line {line} cannot be split into cells ({error}); check its quotation marks, "
            "or choose another separator.",
            "separator",
        ) from error
