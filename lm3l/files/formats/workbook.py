"""Excel and OpenDocument workbooks."""

import io
import zipfile
from datetime import timedelta
from typing import Any

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetVisibleEnum

from lm3l.core.errors import InputError
from lm3l.core.text import listed, quoted
from lm3l.files.archives import DAMAGED_ARCHIVE, check_unpacked_size
from lm3l.files.formats.sheet_extent import check_extent
from lm3l.files.grid import Grid, collect_cells
from lm3l.files.table import ReadOptions, folded


def read_workbook(data: bytes, options: ReadOptions) -> Grid:
    try:
        if data.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                check_unpacked_size(archive)
                check_extent(archive)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        name = _named_sheet(book, options.sheet) if options.sheet else _likeliest_sheet(book)
        sheet = book.get_sheet_by_name(name)
        rows = dict(enumerate(sheet.to_python(), (sheet.start or (0, 0))[0] + 1))
    except PasswordError as error:
        raise InputError("The workbook has a password; save a copy without one.") from error
    except (CalamineError, *DAMAGED_ARCHIVE) as error:
        raise InputError(
            "The file is not a workbook, or is damaged; save the table again as .xlsx or CSV."
        ) from error
    if not rows:
        raise InputError(f"Sheet {quoted(name)} is empty; choose another sheet.", "--sheet")

    cells, _ = collect_cells((line, [_text(cell) for cell in row]) for line, row in rows.items())
    stored = [[type(cell) in (int, float) for cell in rows[line]] for line in cells.index]
    others = [other for other in book.sheet_names if other != name]
    notice = f"Read sheet {quoted(name)}; the workbook also has {listed(others)}."
    return Grid(
        cells,
        ReadOptions(name, options.header_row, None, options.decimal, None, options.day_first),
        stored_numbers=pd.DataFrame(stored, index=cells.index),
        sheets=tuple(book.sheet_names),
        notices=(notice,) if others and not options.sheet else (),
    )


def _named_sheet(book: CalamineWorkbook, wanted: str) -> str:
    by_number = {str(number): name for number, name in enumerate(book.sheet_names, 1)}
    sheets = by_number | {folded(name): name for name in book.sheet_names}
    if folded(wanted) not in sheets:
        raise InputError(
            f"There is no sheet {quoted(wanted)}; choose from {listed(book.sheet_names, 12)}.",
            "--sheet",
        )
    return sheets[folded(wanted)]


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


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, timedelta):
        return f"{cell.total_seconds() / 3600!r} h"
    return str(cell)
