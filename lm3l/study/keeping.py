"""Where the dashboard keeps work, how much of it, and for how long. A host sets these."""

import hashlib
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import platformdirs

from lm3l.core.parameters import Number
from lm3l.io.writing import write_file

_PROMISE = "kept-until"


@dataclass(frozen=True)
class Keeping:
    home: Path
    days: int = 90  # From a visitor's last visit.
    megabytes: int = 2_000  # For each visitor.

    @classmethod
    def from_environment(cls) -> "Keeping | None":
        """None if the host has turned storage off, by allowing it no days or no room."""
        home = os.environ.get("LM3L_HOME") or platformdirs.user_data_dir("lm3l", appauthor=False)
        days, megabytes = _whole("LM3L_KEEP_DAYS", cls.days), _whole("LM3L_KEEP_MB", cls.megabytes)
        return (
            cls(Path(home).expanduser().absolute(), days, megabytes) if days and megabytes else None
        )

    def folder_of(self, visitor: str) -> Path:
        """A digest, so that no cookie is a path, and no folder's name is a cookie."""
        return self.home / "visitors" / hashlib.sha256(visitor.encode()).hexdigest()

    def renew(self, folder: Path) -> None:
        """Writes down the promised date, so that a later setting cannot bring it forward."""
        until = max(date.today() + timedelta(self.days), _promised(folder) or date.min)
        if until != _promised(folder):
            write_file(folder / _PROMISE, until.isoformat().encode(), private=True)

    def drop_expired(self) -> None:
        for folder in self.home.glob("visitors/*"):
            if (_promised(folder) or date.max) < date.today():
                shutil.rmtree(folder, ignore_errors=True)


def _promised(folder: Path) -> date | None:
    with suppress(OSError, ValueError):
        return date.fromisoformat((folder / _PROMISE).read_text())
    return None


def _whole(variable: str, default: int) -> int:
    text = os.environ.get(variable, "").strip() or str(default)
    return int(
        Number(0, 10**6, whole=True).check(variable, int(text) if text.isdecimal() else text)
    )
