"""One visitor's studies on disk.

An entry is a folder. Each member of the study is a file there, named by its digest and so
written only once. A revision is a small file that lists them, and is written last, so a kill
at any point leaves the revision before it whole.
"""

import hashlib
import secrets
import shutil
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import msgspec
from filelock import FileLock

from lm3l.core.errors import InputError
from lm3l.io.writing import write_file
from lm3l.study.keeping import Keeping
from lm3l.study.manifest import MANIFEST
from lm3l.study.opening import Damaged, study_from
from lm3l.study.study import Study
from lm3l.study.writing import study_members

_REVISIONS_KEPT = 2
_TITLE, _SET_ASIDE = "title", ".damaged"

Digest = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{64}\Z")]


class Overtaken(Exception):
    """The entry was changed or forgotten elsewhere since it was read."""


class Revision(msgspec.Struct):
    members: dict[str, Digest]
    name: str
    rows: int
    runs: int
    case: dict[str, Any]  # What was typed on What if.
    shown: dict[str, Any]  # Open tabs and the like, which are no work to lose.

    def has_the_work_of(self, other: "Revision | None") -> bool:
        return other is not None and (self.members, self.case) == (other.members, other.case)


@dataclass(frozen=True)
class Listed:
    id: str
    title: str
    used_at: float
    latest: Revision | None  # None if the entry is damaged.


@dataclass
class Bookmark:
    """How far one reader or writer has come with an entry."""

    id: str = field(default_factory=lambda: secrets.token_hex(8))
    number: int = 0
    revision: Revision | None = None
    # By the `id` of a member's owner, which is held here so that no other object can take it.
    digests: dict[int, tuple[object, str]] = field(default_factory=dict)
    # The digest of the manifest as it is written again after loading, when 1 has become 1.0.
    unchanged_manifest: str = ""


@dataclass(frozen=True)
class Loaded:
    study: Study
    bookmark: Bookmark
    revision: Revision
    is_latest: bool


class Store:
    def __init__(self, keeping: Keeping, visitor: str) -> None:
        self.keeping, self.folder = keeping, keeping.folder_of(visitor)

    def entries(self) -> list[Listed]:
        """The last used first."""
        found = []
        for folder in self.folder.glob("*/"):
            with suppress(OSError):  # Another tab may be forgetting it.
                if revisions := _revisions(folder):
                    latest = next(filter(None, map(_parsed, revisions)), None)
                    title = _title(folder) or (latest.name if latest else "A study")
                    usable = None if folder.suffix == _SET_ASIDE else latest
                    found.append(Listed(folder.name, title, revisions[0].stat().st_mtime, usable))
        return sorted(found, key=lambda entry: -entry.used_at)

    def size(self) -> int:
        total = 0
        for path in self.folder.glob("*/*"):
            with suppress(OSError):
                total += path.stat().st_size
        return total

    def save(
        self, bookmark: Bookmark, study: Study, case: dict[str, Any], shown: dict[str, Any]
    ) -> None:
        """Writes nothing if nothing has changed, and otherwise moves the bookmark on."""
        digests, names, fresh = {}, {}, {}
        members = study_members(study)
        for name, (owner, encode) in members.items():
            if id(owner) in bookmark.digests:
                names[name] = bookmark.digests[id(owner)][1]
            else:
                content = encode()
                names[name] = hashlib.sha256(content).hexdigest()
                fresh[names[name]] = content
            digests[id(owner)] = owner, names[name]
        if bookmark.revision and names[MANIFEST] == bookmark.unchanged_manifest:
            del fresh[names[MANIFEST]]
            names[MANIFEST] = bookmark.revision.members[MANIFEST]
        revision = Revision(names, study.table.name, len(study.table), len(study.runs), case, shown)
        if revision != bookmark.revision and self._write(bookmark, revision, fresh):
            bookmark.digests = digests
            bookmark.unchanged_manifest = digests[id(members[MANIFEST].owner)][1]

    def load(self, entry: str) -> Loaded:
        """From the newest revision that is whole. With none, the entry is set aside."""
        folder = self.folder / entry
        with self._reading():
            revisions = _revisions(folder)
            if not revisions:
                raise InputError("That work is no longer kept.")
            for path in revisions:
                with suppress(Damaged):
                    return _read(path, newest=revisions[0])
            with suppress(OSError):
                folder.rename(folder.with_name(f"{Bookmark().id}{_SET_ASIDE}"))
        raise Damaged("Some of your kept work is damaged, and was set aside.")

    def mark_used(self, entry: str) -> None:
        with suppress(OSError, InputError):
            for path in _revisions(self.folder / entry)[:1]:
                path.touch()
                self.keeping.renew(self.folder)

    def rename(self, entry: str, title: str) -> None:
        write_file(self.folder / entry / _TITLE, title.encode(errors="replace"), private=True)

    def forget(self, entry: str) -> None:
        with self._reading(), suppress(FileNotFoundError):
            shutil.rmtree(self.folder / entry)

    def _write(self, bookmark: Bookmark, revision: Revision, fresh: dict[str, bytes]) -> bool:
        for private in (self.keeping.home, self.folder.parent, self.folder):
            private.mkdir(0o700, parents=True, exist_ok=True)
        folder = self.folder / bookmark.id
        with self._lock():
            newest = next(iter(_revisions(folder)), None)
            number = int(newest.stem) if newest else 0
            if number != bookmark.number:
                if revision.has_the_work_of(bookmark.revision):
                    return False
                theirs = _parsed(newest) if newest else None
                if not (theirs and theirs.has_the_work_of(bookmark.revision)):
                    raise Overtaken
            self._check_room(sum(map(len, fresh.values())))
            self.keeping.renew(self.folder)
            folder.mkdir(0o700, exist_ok=True)
            for digest, content in fresh.items():
                write_file(folder / digest, content, private=True)
            text = msgspec.json.encode(revision)
            write_file(folder / f"{number + 1:08}.json", text, private=True)
            bookmark.number, bookmark.revision = number + 1, revision
            _tidy(folder)
            return True

    def _check_room(self, wanted: int) -> None:
        for folder in self.folder.glob("*/"):
            if not _revisions(folder):  # Left by a kill during its first save.
                shutil.rmtree(folder)
        if self.size() + wanted > self.keeping.megabytes * 2**20:
            raise InputError(
                f"Your kept work would pass its limit of {self.keeping.megabytes:,} MB; forget "
                "some under Recent work, on the Data page."
            )

    def _lock(self) -> FileLock:
        """Holds between tabs and between servers, and ends with a killed process."""
        return FileLock(self.folder / "lock", mode=0o600)

    def _reading(self) -> AbstractContextManager[object]:
        stack = ExitStack()
        with suppress(OSError):  # On a read-only disk nobody else writes either.
            stack.enter_context(self._lock())
        return stack


def _revisions(folder: Path) -> list[Path]:
    """The newest first."""
    return sorted(folder.glob("[0-9]" * 8 + ".json"), reverse=True)


def _parsed(path: Path) -> Revision | None:
    with suppress(msgspec.DecodeError, UnicodeError):
        return msgspec.json.decode(path.read_bytes(), type=Revision)
    return None


def _title(folder: Path) -> str:
    path = folder / _TITLE
    return path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""


def _read(path: Path, newest: Path) -> Loaded:
    """Reads every member first, so that a disk's passing error is not taken for damage."""
    revision, contents = _parsed(path), {}
    if revision is None:
        raise Damaged(path.name)
    for name, digest in revision.members.items():
        member = path.with_name(digest)
        if member.is_file() and hashlib.sha256(data := member.read_bytes()).hexdigest() == digest:
            contents[name] = data
    study = study_from(contents.__getitem__)
    members = study_members(study)
    digests = {
        id(member.owner): (member.owner, revision.members[name])
        for name, member in members.items()
        if name in revision.members
    }
    unchanged = hashlib.sha256(members[MANIFEST].encode()).hexdigest()
    bookmark = Bookmark(path.parent.name, int(newest.stem), revision, digests, unchanged)
    return Loaded(study, bookmark, revision, path == newest)


def _tidy(folder: Path) -> None:
    kept = _revisions(folder)[:_REVISIONS_KEPT]
    needed = {_TITLE, *(path.name for path in kept)}
    for revision in filter(None, map(_parsed, kept)):
        needed.update(revision.members.values())
    for path in folder.iterdir():
        if path.is_dir():  # The draft of a write that was cut short.
            shutil.rmtree(path)
        elif path.name not in needed:
            path.unlink()
