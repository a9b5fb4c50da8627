from pathlib import Path

import pytest
from streamlit.testing.v1 import AppTest

from lm3l.ui import waiting
from tests.conftest import ROOT


class Dashboard:
    """The app without a browser. Every run is checked for a crash."""

    def __init__(self):
        self.app = AppTest.from_file(Path(__file__).with_name("entry.py"), default_timeout=300)
        self.run()

    @property
    def space(self):
        return self.app.session_state["workspace"]

    @property
    def errors(self):
        return [error.value for error in self.app.error]

    def run(self):
        self.app.run()
        assert len(self.app.exception) == 0, "The page crashed; the log has the traceback."
        return self

    def go_to(self, page):
        self.app.switch_page(str(ROOT / "pages" / f"{page}.py"))
        return self.run()

    def control(self, kind, name):
        """A mirrored widget, whose key is its name after an edition number."""
        edition = self.space.mirrored[name][0]
        return getattr(self.app, kind)(key=f"{edition}_{name}")

    def set(self, kind, name, value):
        self.control(kind, name).set_value(value)
        return self.run()

    def press(self, label):
        next(button for button in self.app.button if label in button.label).click()
        return self.run()

    def tab(self, key, label):
        self.app.session_state[key] = label
        return self.run()

    def upload(self, name, content):
        data = content.encode() if isinstance(content, str) else content
        self.app.file_uploader[0].set_value((name, data, "application/octet-stream"))
        return self.run()

    def metric(self, label):
        return next(metric.value for metric in self.app.metric if metric.label == label)


@pytest.fixture
def dashboard(monkeypatch):
    # AppTest does not poll, so the page waits for each job instead.
    real_wait = waiting.wait
    monkeypatch.setattr(waiting, "wait", lambda futures, timeout: real_wait(futures, 240))
    return Dashboard()
