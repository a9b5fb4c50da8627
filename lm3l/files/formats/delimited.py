"""CSV and its relatives."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from clevercsv import Detector

from lm3l.core.errors import InputError
from lm3l.core.limits import MAX_ROWS
from lm3l.core.progress import report
from lm3l.core.text import quoted
from lm3l.files.grid import HEADER_SEARCH_ROWS, Grid, check_size, collect_cells
from lm3l.files.table import ReadOptions, folded

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": " "}
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 100, 20_000
_EXCEL_HINT = re.compile(r'\A"?sep=(.)"?[,;]*$', re.IGNORECASE | re.MULTILINE)


def read_delimited(text: str, options: ReadOptions, expected: Sequence[str]) -> Grid:
    hint = _EXCEL_HINT.match(text)
    if hint:
        text = text[hint.end() :]
    separator = _named(options.separator or (hint and hint[1]) or _detect_separator(text, expected))
    report(0.0)
    if '"' not in text and text.count("\n") > MAX_ROWS + HEADER_SEARCH_ROWS:
        filled_lines = re.findall(rf"^[\s{re.escape(separator)}]*+()\S", text, re.MULTILINE)
        check_size(len(filled_lines) - HEADER_SEARCH_ROWS, 1)
    cells, widths = collect_cells(_rows(text, separator))
    return Grid(cells, replace(options, separator=separator), widths=widths)


def _named(separator: str) -> str:
    character = {**SEPARATORS, "\\t": "\t"}.get(separator.lower(), separator)
    if len(character) != 1 or character in '"\r\n':
        raise InputError(
            f"{quoted(separator)} cannot be the separator; give one character, or the word tab.",
            "--separator",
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
    lines = (line for line in io.StringIO(text[:_SAMPLE_CHARACTERS]) if line.strip())
    sample = "".join(islice(lines, _SAMPLE_LINES))
    if _is_one_column(sample, expected):
        return "\t"  # Its commas and spaces belong to the cells.
    # Spaces turn up inside cells too often to compete with a mark that most lines have.
    marks = [mark for mark in ",;\t|" if 2 * sample.count(mark) >= sample.count("\n") > 0]
    candidates = marks or list(SEPARATORS.values())
    if len(candidates) == 1:
        return candidates[0]
    dialect = Detector().detect(sample, delimiters=candidates) if sample else None
    return (dialect and dialect.delimiter) or candidates[0]


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    if separator != " " and '" ' in text:
        text = re.sub(rf'" +(?={re.escape(separator)}|$)', '"', text, flags=re.MULTILINE)
    n_lines = text.count("\n") + 1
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
            "--separator",
        ) from error
