"""A table as a formatted Excel workbook."""

import io
import math
from collections.abc import Container

import pandas as pd
import xlsxwriter

from lm3l.core.progress import report

_NARROWEST, _WIDEST, _ROWS_MEASURED = 9, 70, 200


def workbook_bytes(frame: pd.DataFrame, sheet_name: str, numeric: Container[str] = ()) -> bytes:
    """Text is written as text, so none can run. In `numeric` columns, numerals become numbers."""
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        sheet = book.add_worksheet(sheet_name)
        heading = book.add_format({"bold": True, "bg_color": "#DCEBF8", "bottom": 1})
        for place, (name, cells) in enumerate(frame.items()):
            report(place / frame.shape[1])
            texts = cells.astype("str").fillna("")
            longest = max(
                len(name) + 3, texts.head(_ROWS_MEASURED).str.len().max() if len(texts) else 0
            )
            look = book.add_format({"text_wrap": longest > _WIDEST, "valign": "top"})
            sheet.set_column(place, place, min(max(longest + 1, _NARROWEST), _WIDEST), look)
            sheet.write_string(0, place, name, heading)
            is_numeric = name in numeric or pd.api.types.is_numeric_dtype(cells)
            numbers = pd.to_numeric(texts if is_numeric else texts.str[:0], errors="coerce")
            for row, (text, number) in enumerate(
                zip(texts.tolist(), numbers.tolist(), strict=True), 1
            ):
                if math.isfinite(number):
                    sheet.write_number(row, place, number)
                elif text:
                    sheet.write_string(row, place, text)
        sheet.freeze_panes(1, 1)
        sheet.autofilter(0, 0, len(frame), frame.shape[1] - 1)
    return buffer.getvalue()
