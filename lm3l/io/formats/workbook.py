"""Excel and OpenDocument workbooks."""

import io
import zipfile
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    PasswordError,
    SheetVisibleEnum,
)

from lm3l.core.errors import InputError
from lm3l.core.text import listed, quoted
from lm3l.io.archives import DAMAGED_ARCHIVE, check_unpacked_size
from lm3l.io.formats.sheet_extent import check_extent
from lm3l.io.grid import Grid, collect_values, named_sheet
from lm3l.io.table import ReadOptions


def read_workbook(data: bytes, options: ReadOptions) -> Grid:
    try:
        if data.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                check_unpacked_size(archive)
                check_extent(archive)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        wanted = options.sheet
        name = named_sheet(book.sheet_names, wanted) if wanted else _likeliest_sheet(book)
        sheet = book.get_sheet_by_name(name)
        rows = _rows_of(sheet)
    except PasswordError as error:
        raise InputError("The workbook has a password; save a copy without one.") from error
    except (CalamineError, *DAMAGED_ARCHIVE) as error:
        raise InputError(
            "The file is not a workbook, or is damaged; save the table again as .xlsx or CSV."
        ) from error
    if not rows:
        raise InputError(f"Sheet {quoted(name)} is empty; choose another sheet.", "--sheet")

    cells, stored = collect_values(rows)
    others = [other for other in book.sheet_names if other != name]
    notice = f"Read sheet {quoted(name)}; the workbook also has {listed(others)}."
    return Grid(
        cells,
        ReadOptions(name, options.header_row, None, options.decimal, None, options.day_first),
        stored_numbers=stored,
        sheets=tuple(book.sheet_names),
        notices=(notice,) if others and not options.sheet else (),
    )


def _rows_of(sheet: CalamineSheet) -> dict[int, list[Any]]:
    """By line. A cell that is merged down over several rows holds for each of them."""
    top, left = sheet.start or (0, 0)
    rows: dict[int, list[Any]] = dict(enumerate(sheet.to_python(), top + 1))
    for (first, column), (last, last_column) in sheet.merged_cell_ranges or ():
        place, cells = column - left, rows.get(first + 1, [])
        if column == last_column and 0 <= place < len(cells) and cells[place] != "":
            for line in range(first + 2, last + 2):
                if line not in rows or rows[line][place] != "":
                    break
                rows[line][place] = cells[place]
    return rows


def _likeliest_sheet(book: CalamineWorkbook) -> str:
    """The first visible sheet that is not dwarfed by another, as a cover or notes would be."""
    visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    names = visible or book.sheet_names
    if not names:
        raise InputError("The workbook has no sheets; choose a file with a table in it.")
    if len(names) == 1:
        return names[0]
    areas = [sheet.height * sheet.width for sheet in map(book.get_sheet_by_name, names)]
    return next(name for name, area in zip(names, areas, strict=True) if 4 * area >= max(areas))
