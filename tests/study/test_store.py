import json
import stat
import subprocess
import sys
from dataclasses import replace
from datetime import date, timedelta

import pytest

from lm3l import InputError
from lm3l.study.first import first_study
from lm3l.study.keeping import Keeping
from lm3l.study.opening import Damaged, NewerFormat
from lm3l.study.store import Bookmark, Overtaken, Store
from tests.conftest import ROOT


@pytest.fixture
def store(tmp_path):
    return Store(Keeping(tmp_path / "home"), "../a visitor")


def save(store, bookmark, seed=0, study=None, **shown):
    study = study or first_study()
    study.settings = replace(study.settings, seed=seed, margin=1)
    store.save(bookmark, study, {}, shown)
    return bookmark


def test_after_200_kills_each_entry_opens_at_its_last_revision_or_the_one_before(tmp_path):
    command = [sys.executable, "-m", "tests.study.kills", tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    killed = [outcome[1:] for outcome in json.loads(done.stdout) if outcome[0]]
    assert len(killed) == 200
    assert all(after in (before, new) for before, new, after in killed)
    assert {after == new for _, new, after in killed} == {True, False}


def test_files_are_the_owners_alone_and_named_by_no_visitor(store):
    save(store, Bookmark())
    home = store.keeping.home
    assert list(home.parent.iterdir()) == [home]
    for path in (home, *home.rglob("*")):
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600)
        assert "a visitor" not in str(path.relative_to(home))
    assert Store(store.keeping, "another").entries() == []


def test_the_table_is_written_once_and_nothing_without_a_change(store):
    study, bookmark = first_study(), Bookmark()
    table = (
        store.folder
        / bookmark.id
        / save(store, bookmark, 0, study).revision.members["table.parquet"]
    )
    first_file = table.stat().st_ino
    for seed in (1, 2, 3, 3):
        save(store, bookmark, seed, study)
    assert (bookmark.number, table.stat().st_ino) == (4, first_file)
    assert len(list(table.parent.iterdir())) == 3 + 2 * 2  # Two revisions, each with a manifest.
    loaded = store.load(bookmark.id)
    store.save(loaded.bookmark, loaded.study, {}, {})
    assert loaded.bookmark.number == 4


def test_a_second_writer_is_stopped_only_where_work_would_be_lost(store):
    first = save(store, Bookmark())
    second = store.load(first.id)
    store.save(second.bookmark, second.study, {}, {"tab": "Matrix"})
    save(store, first, 1)
    store.save(second.bookmark, second.study, {}, {"tab": "Rows"})
    with pytest.raises(Overtaken):
        save(store, second.bookmark, 2, second.study)
    assert store.load(first.id).study.settings.seed == 1


def test_damage_falls_back_one_revision_and_then_sets_the_entry_aside(store):
    bookmark = save(store, save(store, Bookmark(), 1), 2)
    members, folder = bookmark.revision.members, store.folder / bookmark.id
    (folder / members["study.json"]).write_text("{")
    loaded = store.load(bookmark.id)
    assert (loaded.study.settings.seed, loaded.is_latest) == (1, False)
    (folder / members["table.parquet"]).unlink()
    with pytest.raises(Damaged, match="set aside"):
        store.load(bookmark.id)
    (entry,) = store.entries()
    assert (entry.title, entry.latest) == ("auto_mpg", None)
    assert (store.folder / entry.id / members["source.bin"]).exists()


def test_a_later_releases_entry_is_left_alone(store, monkeypatch):
    monkeypatch.setattr("lm3l.study.writing.VERSION", 99)
    bookmark = save(store, Bookmark())
    with pytest.raises(NewerFormat, match="update lm3l"):
        store.load(bookmark.id)
    assert store.entries()[0].latest == bookmark.revision


def test_the_cap_refuses_new_work_and_drops_none(store):
    save(store, Bookmark())
    size = store.size()
    store.keeping = replace(store.keeping, megabytes=1.5 * size / 2**20)
    with pytest.raises(InputError, match="would pass its limit"):
        save(store, Bookmark())
    assert store.size() == size


def test_work_expires_on_the_promised_date_whatever_the_later_setting(store):
    bookmark = save(store, Bookmark())
    promise, today = store.folder / "kept-until", date.today()
    store.keeping = replace(store.keeping, days=1)
    store.mark_used(bookmark.id)
    assert date.fromisoformat(promise.read_text()) >= today + timedelta(89)
    for days, entries in ((1, 1), (-1, 0)):
        promise.write_text(str(today + timedelta(days)))
        store.keeping.drop_expired()
        assert len(store.entries()) == entries


def test_the_host_sets_the_terms(monkeypatch, tmp_path):
    monkeypatch.setenv("LM3L_HOME", str(tmp_path))
    monkeypatch.setenv("LM3L_KEEP_MB", "5")
    assert Keeping.from_environment() == Keeping(tmp_path, 90, 5)
    monkeypatch.setenv("LM3L_KEEP_DAYS", "0")
    assert Keeping.from_environment() is None
    monkeypatch.setenv("LM3L_KEEP_DAYS", "soon")
    with pytest.raises(InputError, match="LM3L_KEEP_DAYS must be a whole number"):
        Keeping.from_environment()
