"""Kills saves at seeded points, and prints what each kill left. Run as a script, as it forks."""

import json
import os
import signal
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from lm3l.study.first import first_study
from lm3l.study.keeping import Keeping
from lm3l.study.store import Bookmark, Store

WATCHED = ("store.py", "keeping.py", "writing.py", "tempfile.py", "shutil.py")


def save_until(last_line, store, bookmark, study):
    """Dies at that line of the save, or returns how many there were."""
    lines = 0

    def count(frame, event, _):
        nonlocal lines
        lines += event == "line"
        if lines == last_line:
            os.kill(os.getpid(), signal.SIGKILL)
        return count if frame.f_code.co_filename.endswith(WATCHED) else None

    sys.settrace(count)
    store.save(bookmark, study, {}, {})
    sys.settrace(None)
    return lines


def with_seed(study, seed):
    """And a new run in place of the last, so that a member is written and another deleted."""
    study.settings = replace(study.settings, seed=seed)
    run = study.runs[0]
    maps = {epoch: components + 1 for epoch, components in run.training.maps.items()}
    study.runs = [replace(run, training=replace(run.training, maps=maps))]
    return study


def main(home):
    store, random, main_entry = (
        Store(Keeping(home), "visitor"),
        np.random.default_rng(0),
        Bookmark(),
    )
    study = first_study()
    lengths = [save_until(None, store, main_entry, with_seed(study, 0)) for _ in range(3)]
    loaded, outcomes = store.load(main_entry.id), []
    seed = 0
    while sum(outcome[0] for outcome in outcomes) < 200:
        seed += 1
        is_first = seed % 4 == 0
        before = None if is_first else loaded.study.settings.seed
        bookmark = Bookmark() if is_first else loaded.bookmark
        last_line = random.integers(1, max(lengths) * 1.1)
        if (child := os.fork()) == 0:
            save_until(last_line, store, bookmark, with_seed(loaded.study, seed))
            os._exit(0)
        was_killed = os.WIFSIGNALED(os.waitpid(child, 0)[1])
        is_listed = bookmark.id in {entry.id for entry in store.entries()}
        after = store.load(bookmark.id) if is_listed else None
        assert after is None or after.is_latest
        outcomes.append((was_killed, before, seed, after and after.study.settings.seed))
        if is_first and is_listed:
            store.forget(bookmark.id)
        loaded = loaded if is_first else after
    print(json.dumps(outcomes))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
