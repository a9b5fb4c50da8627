"""Refuses a sheet whose cells lie too far apart.

The workbook library lays a sheet out as one dense block, so a single stray cell in the
far corner would ask for hundreds of gigabytes and end the process. The size that a
sheet declares cannot be trusted, so this reads the cell addresses themselves.
"""

import re
import zipfile
from collections.abc import Iterator
from xml.parsers import expat

from lm3l.core.errors import InputError
from lm3l.core.limits import MAX_CELLS

_PIECE_BYTES, _OVERLAP = 2**22, 200
_ADDRESS = re.compile(rb"""\sr=["']([A-Za-z]{1,7})(\d{1,10})["']""")
# A cell with only a colour or a border, which the library passes over.
_EMPTY_CELL = re.compile(rb"""<c(?: \w{1,9}="\w{0,20}"){1,5} ?(?:/>|></c>)""")


def check_extent(archive: zipfile.ZipFile) -> None:
    for name in archive.namelist():
        if "worksheets/" in name.lower() and name.lower().endswith(".xml"):
            _check_excel_sheet(archive, name)
        elif name == "content.xml":
            _check_open_document(archive, name)
        elif name.lower() == "xl/workbook.bin":
            raise InputError("Binary workbooks (.xlsb) are not read; save it as .xlsx.")


def _check(rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS:
        raise InputError(
            f"A sheet reaches to row {rows:,} and column {columns:,}, past the limit of "
            f"{MAX_CELLS:,} cells; delete any stray cells, or use a part of it."
        )


def _check_open_document(archive: zipfile.ZipFile, name: str) -> None:
    """Here one tag can stand for a million rows. Empty ones at the end are usual, and free."""
    row = column = widest = 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, column, widest
        if tag == "table:table":
            row = widest = 0
        elif tag == "table:table-row":
            row, column = row + int(attributes.get("table:number-rows-repeated", 1)), 0
        elif tag.endswith("table-cell"):
            column += int(attributes.get("table:number-columns-repeated", 1))
            if any(key.startswith("office:") or key == "table:formula" for key in attributes):
                widest = max(widest, column)
                _check(row, widest)

    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    with archive.open(name) as content:
        try:
            parser.ParseFile(content)
        except InputError:
            raise
        except (expat.ExpatError, ValueError) as error:
            raise zipfile.BadZipFile from error


def _check_excel_sheet(archive: zipfile.ZipFile, name: str) -> None:
    rows, columns = 0, 0
    for piece in _without_empty_cells(archive, name):
        if addresses := _ADDRESS.findall(piece):
            letters, numbers = (set(part) for part in zip(*addresses, strict=True))
            rows = max(rows, *map(int, numbers))
            columns = max(columns, *map(_column_number, letters))
        _check(rows, columns)


def _without_empty_cells(archive: zipfile.ZipFile, name: str) -> Iterator[bytes]:
    """In pieces that overlap. The end of each is held back, as it may be half a tag."""
    text = b""
    with archive.open(name) as sheet:
        while piece := sheet.read(_PIECE_BYTES):
            text = _EMPTY_CELL.sub(b"", text[-2 * _OVERLAP :] + piece)
            yield text[:-_OVERLAP]
    yield text[-2 * _OVERLAP :]


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters.upper():
        number = 26 * number + letter - ord("A") + 1
    return number
