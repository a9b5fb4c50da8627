"""One person's kept work, in an SQLite file of their own.

Each save is one transaction, so a kill leaves the study as it was before the save or after it.
A study's members are filed under their SHA-256, so the table is written only once, and damage
shows when it is read.
"""

import hashlib
import json
import secrets
import shutil
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass, field, fields
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from lm3l.core.errors import InputError
from lm3l.core.text import quoted
from lm3l.preprocessing.encoding import Feature
from lm3l.study.keeping import Keeping
from lm3l.study.old_folders import old_promise, read_old_entry
from lm3l.study.opening import Damaged, study_from
from lm3l.study.study import Study
from lm3l.study.writing import MANIFEST, SOURCE, TABLE, study_members

_FORMAT = 1
_TABLES = f"""
    PRAGMA auto_vacuum = FULL;
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS entries (
        id TEXT PRIMARY KEY, name TEXT, title TEXT DEFAULT '',
        rows INTEGER, runs INTEGER, decisions INTEGER,
        added_at REAL, used_at REAL, kept_until REAL, contents BLOB, shown BLOB
    );
    CREATE TABLE IF NOT EXISTS members (
        entry TEXT REFERENCES entries ON DELETE CASCADE, digest TEXT, content BLOB,
        PRIMARY KEY (entry, digest)
    );
    PRAGMA user_version = {_FORMAT};
    COMMIT;
"""
_OWNERS_FILE = "owner.sqlite3"
_DAY = 86_400
_LOCK_SECONDS = 60  # Another tab may be writing a large table.
_json = msgspec.json.Encoder(enc_hook=np.generic.item).encode


class Overtaken(Exception):
    """The work was changed or forgotten elsewhere since it was read."""


@dataclass
class TypedCase:
    """What was typed over a row's values, by the feature's index."""

    row: str = ""  # A digest of the table, its features and the row that they belong to.
    values: dict[int, float | None] = field(default_factory=dict)  # None is a gap.
    position: int = -1  # Of that row in the table.
    features: tuple[Feature, ...] = ()

    def under(self, features: tuple[Feature, ...]) -> dict[int, float | None]:
        """Give the values by their index among other features, leaving out any that are gone."""
        indices = {feature.name: index for index, feature in enumerate(features)}
        moved: dict[int, float | None] = {}
        for old, value in ((self.features[at], value) for at, value in self.values.items()):
            new = features[indices[old.name]] if old.name in indices else None
            if new and value is not None and old.levels != new.levels:
                if (word := old.text(value)) in new.levels:
                    moved[indices[old.name]] = float(new.levels.index(word))
            elif new:
                moved[indices[old.name]] = value
        return moved


class _Contents(msgspec.Struct):
    members: dict[str, str]  # Digests by name.
    case: TypedCase


class _Snapshot(NamedTuple):
    study: Study
    case: TypedCase
    shown: bytes  # Open tabs and the like, which are no work to lose.
    taken_at: float


@dataclass(eq=False)
class Work:
    """A study with the case typed beside it, and what the store last held of them."""

    study: Study
    case: TypedCase = field(default_factory=TypedCase)
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    snapshot: _Snapshot | None = None
    stored: bytes | None = None  # The entry's contents, as last read or written.
    # What would be written if nothing changed. A later release may word a study differently.
    unchanged: bytes | None = None
    digests: list[tuple[object, str]] = field(default_factory=list)  # Of stored members, by owner.

    def take_snapshot(self, shown: Mapping[str, Any]) -> None:
        """Freeze the work for `Store.save`, which may then run on another thread."""
        case = deepcopy(self.case) if self.case.values else TypedCase()
        self.snapshot = _Snapshot(self.study.snapshot(), case, _json(shown), time.time())

    def part_from_entry(self) -> None:
        """Have the next save make a new entry."""
        self.id, self.stored, self.unchanged, self.digests = secrets.token_hex(8), None, None, []


@dataclass(frozen=True)
class Entry:
    """A line in the list of kept work."""

    id: str
    name: str  # The file's.
    title: str  # Empty until it is renamed.
    rows: int
    runs: int
    decisions: int
    added_at: float
    used_at: float


class Store:
    """The work of one browser, or with `is_owner`, the owner's work as that browser reaches it.

    A disk that fails raises `InputError`. Nothing is written before there is work to keep.
    """

    def __init__(self, keeping: Keeping, visitor: str, *, is_owner: bool = False) -> None:
        self.keeping, self.is_owner = keeping, is_owner
        # A digest, so that no cookie is a path, and no file's name is a cookie.
        self._old_folder = keeping.home / "visitors" / hashlib.sha256(visitor.encode()).hexdigest()
        self._browsers_file = self._old_folder.with_suffix(".sqlite3")
        self.path = keeping.home / _OWNERS_FILE if is_owner else self._browsers_file

    def entries(self) -> list[Entry]:
        """List the kept work, the last used first."""
        columns = ", ".join(column.name for column in fields(Entry))
        with _transaction(self.path) as db:
            rows = db.execute(f"SELECT {columns} FROM entries ORDER BY used_at DESC")
            return [Entry(*row) for row in rows]

    def size(self) -> int:
        with _transaction(self.path) as db:
            return _size(db)

    def is_up_to_date(self, work: Work) -> bool:
        """Tell whether nobody else has changed or forgotten the work since it was last stored."""
        with _transaction(self.path) as db:
            return _contents_of(db, work.id) == work.stored

    def save(self, work: Work) -> None:
        """Write the work's snapshot. Raises `Overtaken` where that would undo another's change."""
        assert work.snapshot
        study, case, shown, used_at = work.snapshot
        members, digests, fresh = _encoded(study, work.digests)
        contents = _json(_Contents(members, case))
        if contents == work.unchanged:
            if not self._was_just_used(work.id, shown, used_at):
                with self._writing() as db:
                    self._note_use(db, work.id, shown, used_at)
            return
        row = {
            "id": work.id,
            "name": study.source.name,
            "rows": len(study.table),
            "runs": len(study.runs),
            "decisions": len(study.schema.decisions),
            "contents": contents,
        }
        with self._writing() as db:
            if _contents_of(db, work.id) != work.stored:
                raise Overtaken
            size = _size(db)
            db.execute(
                "INSERT OR IGNORE INTO entries (id, added_at) VALUES (?, ?)", (work.id, used_at)
            )
            assignments = ", ".join(f"{column} = :{column}" for column in row)
            db.execute(f"UPDATE entries SET {assignments} WHERE id = :id", row)
            self._note_use(db, work.id, shown, used_at)
            db.execute(
                "DELETE FROM members WHERE entry = ? "
                "AND digest NOT IN (SELECT value FROM json_each(?))",
                (work.id, _json(members).decode()),
            )
            _add_members(db, work.id, fresh)
            if _size(db) > max(size, self.keeping.megabytes * 2**20):
                raise InputError(
                    f"Your kept work would pass its limit of {self.keeping.megabytes:,} MB; "
                    "forget some of it."
                )
        work.stored, work.unchanged, work.digests = contents, contents, digests

    def load(self, entry: str) -> tuple[Work, dict[str, Any]]:
        """Return the work and what its pages showed. An entry that fails to open is left as is."""
        with _transaction(self.path) as db:
            query = "SELECT contents, shown, name FROM entries WHERE id = ?"
            if not (row := db.execute(query, (entry,)).fetchone()):
                raise InputError("That work is no longer kept.")
            query = "SELECT digest, content FROM members WHERE entry = ?"
            whole = {key: data for key, data in db.execute(query, (entry,)) if _digest(data) == key}
        stored, shown, name = row
        try:
            contents = msgspec.json.decode(stored, type=_Contents)
            study = study_from(lambda member: whole[contents.members[member]])
        except (Damaged, msgspec.DecodeError) as error:
            if isinstance(error.__cause__, MemoryError):  # Here it is no sign of damage.
                raise error.__cause__ from None
            raise Damaged(f"Your kept work on {quoted(name)} is damaged.") from error
        large = [(study.table, contents.members[TABLE]), (study.source, contents.members[SOURCE])]
        members, digests, _ = _encoded(study, large)
        work = Work(study, contents.case, entry, stored=stored)
        work.unchanged = _json(_Contents(members, contents.case))
        work.digests = [(owner, digest) for owner, digest in digests if digest in whole]
        return work, msgspec.json.decode(shown)

    def columns_of(self, entry: str) -> tuple[list[str], str]:
        """Read an entry's column names and its target, without opening its table."""
        query = """
            SELECT CAST(content AS TEXT) FROM members JOIN entries ON entry = id
            WHERE id = ? AND digest = json_extract(CAST(contents AS TEXT), ?)
        """
        with _transaction(self.path) as db, suppress(ValueError, LookupError, TypeError):
            row = db.execute(query, (entry, f'$.members."{MANIFEST}"')).fetchone()
            manifest = json.loads(row[0])
            names = [column["name"] for column in manifest["table"]["columns"]]
            return names, manifest["schemas"][manifest["schema"]]["target"]
        raise Damaged("That kept work is damaged.")

    def rename(self, entry: str, title: str) -> None:
        with self._writing() as db:
            db.execute("UPDATE entries SET title = ? WHERE id = ?", (title, entry))

    def forget(self, entry: str) -> None:
        with self._writing() as db:
            db.execute("DELETE FROM entries WHERE id = ?", (entry,))

    def gather(self) -> None:
        """Move in what this browser kept under version 0.1, or before it was the owner's.

        Nothing is deleted from where it was until it is safely here, and one failure holds up
        nothing else. The limit on room is waived.
        """
        moves = [partial(self._move_folder, path) for path in sorted(self._old_folder.glob("*/"))]
        if self.is_owner and self._browsers_file.exists():
            moves.append(partial(self._move_file, self._browsers_file))
        failure = None
        for move in moves:
            try:
                move()
            except InputError as error:
                failure = error
        if failure:
            raise failure

    def _move_folder(self, folder: Path) -> None:
        with _disk_errors(self.path):
            found = read_old_entry(folder)
        if found:
            with self._writing() as db:
                _add_entry(db, *found)
            shutil.rmtree(folder, ignore_errors=True)
            if not any(folder.parent.glob("*/")):
                shutil.rmtree(folder.parent, ignore_errors=True)

    def _move_file(self, path: Path) -> None:
        with _transaction(path, writing=True) as theirs:
            for row in map(dict, theirs.execute("SELECT * FROM entries").fetchall()):
                query = "SELECT digest, content FROM members WHERE entry = ?"
                members = dict(theirs.execute(query, (row["id"],)))
                with self._writing() as db:
                    _add_entry(db, row, members)
            theirs.execute("DELETE FROM entries")

    def _was_just_used(self, entry: str, shown: bytes, now: float) -> bool:
        """Tell whether it is the latest entry, and was saved with these tabs within a minute."""
        with _transaction(self.path) as db:
            query = "SELECT id, shown, used_at FROM entries ORDER BY used_at DESC LIMIT 1"
            last = db.execute(query).fetchone()
        return last is not None and last[:2] == (entry, shown) and now < last["used_at"] + 60

    def _note_use(self, db: sqlite3.Connection, entry: str, shown: bytes, now: float) -> None:
        """Record the open tabs, the time, and the date promised, which is NULL with no term."""
        db.execute(
            "UPDATE entries SET shown = ?, used_at = ?, "
            "kept_until = max(?, coalesce(kept_until, 0)) WHERE id = ?",
            (shown, now, self.keeping.days and now + self.keeping.days * _DAY, entry),
        )

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        if not self.path.exists():
            with _disk_errors(self.path):
                for folder in (self.keeping.home, self.path.parent):
                    folder.mkdir(0o700, parents=True, exist_ok=True)
                self.path.touch(0o600)
        with _transaction(self.path, writing=True) as db:
            yield db


def drop_expired(keeping: Keeping) -> None:
    """Delete the work of those who have stayed away longer than `keeping.days`, if it is set.

    A date that was promised under a longer term still holds. Work that was kept with no term gets
    the whole of the new one, from now.
    """
    if keeping.days is None:
        return
    now, term = time.time(), keeping.days * _DAY
    for path in (*keeping.home.glob(_OWNERS_FILE), *keeping.home.glob("visitors/*.sqlite3")):
        with suppress(InputError), _transaction(path, writing=True) as db:
            db.execute("UPDATE entries SET kept_until = ? WHERE kept_until IS NULL", (now + term,))
            db.execute(
                "DELETE FROM entries "
                "WHERE ? > (SELECT max(max(kept_until), max(used_at) + ?) FROM entries)",
                (now, term),
            )
    for folder in keeping.home.glob("visitors/*/"):
        with suppress(OSError):
            if now > max(old_promise(folder) or now, folder.stat().st_mtime + term):
                shutil.rmtree(folder)


@contextmanager
def _transaction(path: Path, *, writing: bool = False) -> Iterator[sqlite3.Connection]:
    """Open the file for one transaction. A file that does not exist reads as an empty one."""
    with _disk_errors(path):
        place = path if writing or path.exists() else ":memory:"
        with closing(sqlite3.connect(place, _LOCK_SECONDS, isolation_level=None)) as db:
            db.row_factory = sqlite3.Row
            db.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")
            (version,) = db.execute("PRAGMA user_version").fetchone()
            if version > _FORMAT:
                raise InputError("A later lm3l has kept this work; update lm3l to open it.")
            if version == 0:
                db.executescript(_TABLES)
            db.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            with db:
                yield db


@contextmanager
def _disk_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.OperationalError, sqlite3.DataError) as error:
        raise InputError(f"The disk refused it ({getattr(error, 'strerror', error)}).") from error
    except sqlite3.DatabaseError as error:
        raise InputError(
            f"The file {quoted(path.name)}, in which work is kept, is damaged ({error}); move it "
            "out of lm3l's folder to start a new one."
        ) from error


def _encoded(
    study: Study, known: list[tuple[object, str]]
) -> tuple[dict[str, str], list[tuple[object, str]], dict[str, bytes]]:
    """Return the members' digests by name and by owner, and the bytes of those not `known`."""
    by_owner = {id(owner): digest for owner, digest in known}
    by_name, owners, fresh = {}, [], {}
    for name, (owner, encode) in study_members(study).items():
        if not (digest := by_owner.get(id(owner))):
            content = encode()
            digest = _digest(content)
            fresh[digest] = content
        by_name[name] = digest
        owners.append((owner, digest))
    return by_name, owners, fresh


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _contents_of(db: sqlite3.Connection, entry: str) -> bytes | None:
    row = db.execute("SELECT contents FROM entries WHERE id = ?", (entry,)).fetchone()
    return row[0] if row else None


def _size(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT total(length(content)) FROM members").fetchone()[0])


def _add_entry(db: sqlite3.Connection, row: dict[str, Any], members: dict[str, bytes]) -> None:
    """Add an entry from elsewhere, unless an import that was cut short has already added it."""
    while (known := _contents_of(db, row["id"])) not in (None, row["contents"]):
        row = row | {"id": secrets.token_hex(8)}  # One of the two has changed since.
    if known is None:
        marks = ", ".join(f":{column}" for column in row)
        db.execute(f"INSERT INTO entries ({', '.join(row)}) VALUES ({marks})", row)
        _add_members(db, row["id"], members)


def _add_members(db: sqlite3.Connection, entry: str, members: dict[str, bytes]) -> None:
    rows = ((entry, digest, content) for digest, content in members.items())
    db.executemany("INSERT OR IGNORE INTO members VALUES (?, ?, ?)", rows)
