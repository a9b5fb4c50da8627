"""Refuses an .xlsx sheet whose cells lie too far apart.

The workbook library lays a sheet out as one dense block, so a single stray cell in the
far corner would ask for hundreds of gigabytes and end the process. The size that a
sheet declares cannot be trusted, so this reads the cell addresses themselves.
"""

import re
import zipfile

from lm3l.errors import InputError
from lm3l.limits import MAX_CELLS

_PIECE_BYTES, _OVERLAP = 2**22, 200
_ADDRESS = re.compile(rb"""\sr=["']([A-Za-z]{1,7})(\d{1,10})["']""")


def check_extent(archive: zipfile.ZipFile) -> None:
    for name in archive.namelist():
        if "worksheets/" in name.lower() and name.lower().endswith(".xml"):
            _check_sheet(archive, name)


def _check_sheet(archive: zipfile.ZipFile, name: str) -> None:
    rows, columns, tail = 0, 0, b""
    with archive.open(name) as sheet:
        while piece := sheet.read(_PIECE_BYTES):
            if addresses := _ADDRESS.findall(tail + piece):
                letters, numbers = (set(part) for part in zip(*addresses, strict=True))
                rows = max(rows, *map(int, numbers))
                columns = max(columns, *map(_column_number, letters))
            tail = piece[-_OVERLAP:]
            if rows * columns > MAX_CELLS:
                raise InputError(
                    f"A sheet reaches to row {rows:,} and column {columns:,}, past the limit of "
                    f"{MAX_CELLS:,} cells; delete any stray cells, or use a part of it."
                )


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters.upper():
        number = 26 * number + letter - ord("A") + 1
    return number
