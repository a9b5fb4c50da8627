import threading
import time
from dataclasses import fields
from types import SimpleNamespace

import pytest
from streamlit.runtime.memory_uploaded_file_manager import MemoryUploadedFileManager
from streamlit.runtime.scriptrunner import ScriptRunContext
from streamlit.runtime.uploaded_file_manager import UploadedFileRec

from lm3l.app.shell.jobs import JobBoard, Lane
from lm3l.app.shell.sessions import release_upload
from lm3l.core.progress import Cancelled, report


def start_long_job(board):
    begun = threading.Event()

    def work():
        begun.set()
        for _ in range(3000):
            report(0.5)
            time.sleep(0.01)

    job = board.start("fit", "old", work)
    assert begun.wait(60)
    return job


def test_superseded_work_is_cancelled():
    board = JobBoard(lambda: True)
    job = start_long_job(board)
    assert board.find("fit", "new") is None
    with pytest.raises(Cancelled):
        job.future.result()


def test_work_is_cancelled_when_its_visitor_is_gone(monkeypatch):
    monkeypatch.setattr("lm3l.app.shell.jobs.GRACE_SECONDS", 0.05)
    left = threading.Event()
    job = start_long_job(JobBoard(lambda: not left.is_set()))
    left.set()
    with pytest.raises(Cancelled):
        job.future.result()


def test_finished_results_are_remembered_up_to_a_bound():
    board = JobBoard(lambda: True)
    for key in range(100):
        board.start("count", key, lambda key=key: key).future.result()
    assert board.find("count", 95).future.result() == 95
    assert board.find("count", 0) is None


def test_long_work_pauses_for_a_quick_answer_and_never_queues_before_it(monkeypatch):
    monkeypatch.setattr("lm3l.app.shell.jobs._SHORTEST_TURN", 0)
    monkeypatch.setattr("lm3l.app.shell.jobs._LONGEST_PAUSE", 60)
    board, begun, answered, events = (
        JobBoard(lambda: True),
        threading.Event(),
        threading.Event(),
        [],
    )

    def answer():
        begun.set()
        answered.wait(60)
        events.append("answer")

    quick = board.start("fit", 0, answer)
    assert begun.wait(60)
    long = [board.start(f"sweep{n}", 0, lambda: events.append("long"), Lane.LONG) for n in range(9)]
    assert board.start("count", 0, lambda: 7).future.result(60) == 7
    answered.set()
    for job in (quick, *long):
        job.future.result(60)
    assert events == ["answer"] + ["long"] * 9


def test_a_change_to_the_study_stops_every_job_but_an_experiment():
    board, release = JobBoard(lambda: True), threading.Event()
    sweep = board.start("tune", 0, lambda: release.wait(60), Lane.LONG, lasting=True)
    fit = start_long_job(board)
    board.stop_running()
    assert (fit.is_stopped, sweep.is_stopped) == (True, False)
    board.stop_running(lasting_too=True)
    release.set()
    assert sweep.is_stopped


def test_an_upload_is_released_by_this_version_of_streamlit(monkeypatch):
    manager = MemoryUploadedFileManager("/upload")
    record = UploadedFileRec("file", "t.csv", "text/csv", b"a,b")
    manager.add_file("session", record)
    context = SimpleNamespace(uploaded_file_mgr=manager, session_id="session")
    assert set(vars(context)) <= {field.name for field in fields(ScriptRunContext)}
    monkeypatch.setattr("streamlit.runtime.scriptrunner.get_script_run_ctx", lambda: context)
    release_upload(record)
    assert manager.get_files("session", ["file"]) == []
    monkeypatch.delattr("streamlit.runtime.scriptrunner.get_script_run_ctx")
    release_upload(record)  # A version without it only holds the file for longer.
