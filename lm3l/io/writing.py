"""Writing the files that users take away: CSV, Excel workbooks, and any bytes to disk."""

import glob
import io
import math
import os
import secrets
import shutil
from collections.abc import Container, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

import pandas as pd

from lm3l.core.errors import InputError, give_notices
from lm3l.core.progress import report
from lm3l.core.text import quoted
from lm3l.io.table import folded

_FORMULA_START = r"\s*[-=+@]|[\t\r]"
# A phone number has a plus and spaces, or several points. A spreadsheet would work it out.
_SIGNED_NUMBER = (
    r"(?:[-+][$€£]?(?:\d*[.,]?\d+|\d+\.|\d{1,3}(?:[,']\d{2,3})+(?:\.\d+)?)"
    r"|-[$€£]?\d{1,3}(?:[. ]\d{3})+(?:[.,]\d+)?)(?:[eE][-+]?\d+)? ?[%$€£]?"
)
_LONGEST_CELL = 32_767  # Excel's limit.

_LONGEST_DRAFT_NAME = 50  # In characters of up to four bytes, where a name may have 255 bytes.
_NARROWEST, _WIDEST, _ROWS_MEASURED = 9, 70, 200


def csv_bytes(frame: pd.DataFrame, separator: str = ",", decimal: str = ".") -> bytes:
    """CSV that Excel opens as UTF-8, in which no text can run as a formula."""
    safe = pd.concat([_defused(column) for _, column in frame.items()], axis=1)
    safe.columns = pd.Index(_defused(pd.Series(frame.columns, dtype="str")))
    text = safe.to_csv(sep=separator, decimal=decimal, index=False, lineterminator="\r\n")
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def _defused(column: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(column):
        return column
    text = column.astype("str").fillna("")
    risky = text.str.match(_FORMULA_START) & ~text.str.fullmatch(_SIGNED_NUMBER)
    return text.mask(risky, "'" + text)


def unused_name(name: str, taken: Iterable[str]) -> str:
    """`name`, numbered if need be, so that an added column never replaces the user's own."""
    used, candidate, number = {folded(other) for other in taken}, name, 1
    while folded(candidate) in used:
        number += 1
        candidate = f"{name} ({number})"
    return candidate


def write_file(path: str | Path, content: bytes, *, private: bool = False) -> None:
    """Write a file whole or not at all: a failure leaves any old file as it was.

    A kill can leave a draft beside it, which is named after it and goes with its next write.
    """
    path = Path(os.path.realpath(path))  # Replaces a link's target, not the link.
    # Beside the file, so that on Windows it inherits the folder's permissions.
    stem = f"{path.name[:_LONGEST_DRAFT_NAME]}.lm3l-draft-"
    draft = path.parent / f"{stem}{secrets.token_hex(4)}"
    try:
        with open(draft, "xb", opener=partial(os.open, mode=0o600 if private else 0o666)) as file:
            if not private and path.exists():  # A private file stays private.
                shutil.copymode(path, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
        _sync_folder(path.parent)
    except OSError as error:
        raise InputError(
            f"{quoted(path.name)} cannot be written ({error.strerror}); choose another place."
        ) from error
    finally:
        with suppress(OSError):
            for leftover in path.parent.glob(f"{glob.escape(stem)}{'[0-9a-f]' * 8}"):
                leftover.unlink()


def _sync_folder(folder: Path) -> None:
    """Make a rename in the folder outlast a power failure, where the system allows that."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _within_a_cell(text: str) -> str:
    if len(text) <= _LONGEST_CELL:
        return text
    mark = f"[Cut from {len(text):,} characters, which is more than a cell holds.] "
    return (mark + text)[:_LONGEST_CELL]


def workbook_bytes(frame: pd.DataFrame, sheet_name: str, numeric: Container[str] = ()) -> bytes:
    """Write a table as a formatted Excel workbook, in which no text can run as a formula.

    In the `numeric` columns, numerals become numbers.
    """
    import xlsxwriter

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
            sheet.write_string(0, place, _within_a_cell(name), heading)
            is_numeric = name in numeric or pd.api.types.is_numeric_dtype(cells)
            numbers = pd.to_numeric(texts if is_numeric else texts.str[:0], errors="coerce")
            if (texts.str.len() > _LONGEST_CELL).any():
                cut = f"Some text in {quoted(name)} is too long for a workbook, and was cut"
                give_notices([f"{cut} at {_LONGEST_CELL:,} characters; a CSV file holds it all."])
            for row, (text, number) in enumerate(
                zip(texts.tolist(), numbers.tolist(), strict=True), 1
            ):
                if math.isfinite(number):
                    sheet.write_number(row, place, number)
                elif text:
                    sheet.write_string(row, place, _within_a_cell(text))
        sheet.freeze_panes(1, 1)
        sheet.autofilter(0, 0, len(frame), frame.shape[1] - 1)
    return buffer.getvalue()
