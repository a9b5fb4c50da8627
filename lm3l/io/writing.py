"""Files that users take away."""

import os
import secrets
import shutil
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

import pandas as pd

from lm3l.core.errors import InputError
from lm3l.core.text import quoted
from lm3l.io.table import folded

_FORMULA_START = r"\s*[-=+@]|[\t\r]"
_SIGNED_NUMBER = r"[-+][$€£]?[.,]?[0-9][0-9.,' ]*(?:[eE][-+]?[0-9]+)? ?[%$€£]?"


def csv_bytes(frame: pd.DataFrame) -> bytes:
    """CSV that Excel opens as UTF-8, in which no text can run as a formula."""
    safe = pd.concat([_defused(column) for _, column in frame.items()], axis=1)
    safe.columns = pd.Index(_defused(pd.Series(frame.columns, dtype="str")))
    text = safe.to_csv(index=False, lineterminator="\r\n")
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
    """Write whole or not at all: a failure leaves any old file as it was."""
    path = Path(os.path.realpath(path))  # Replaces a link's target, not the link.
    # Beside the file, so that on Windows it inherits the folder's permissions.
    draft = path.parent / f".lm3l-{secrets.token_hex(8)}"
    try:
        with open(draft, "xb", opener=partial(os.open, mode=0o600 if private else 0o666)) as file:
            if not private and path.exists():  # A private file stays private.
                shutil.copymode(path, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise InputError(
            f"{quoted(path.name)} cannot be written ({error.strerror}); choose another place."
        ) from error
    finally:
        with suppress(OSError):
            draft.unlink()
