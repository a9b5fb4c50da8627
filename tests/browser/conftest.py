import os
import shutil
import sys

import pytest
from playwright.sync_api import sync_playwright

from tests.browser.driver import CHROMIUM_FLAGS, Visitor
from tests.browser.server import serving
from tests.conftest import ROOT

FULL_BROWSERS = ("chromium", "chromium-browser", "google-chrome")  # Slower, with the same engine.


@pytest.fixture(scope="package")
def browser():
    names = (os.environ.get("CHROMIUM", "chromium-headless-shell"), *FULL_BROWSERS)
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("no Chromium on PATH; install it, or name it in the CHROMIUM variable")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)


@pytest.fixture(scope="package")
def server(browser, tmp_path_factory):
    log = tmp_path_factory.mktemp("server") / "log"
    command = [sys.executable, "-m", "streamlit", "run", "app.py", "--server.port"]
    with serving(command, ROOT, log) as (address, _):
        yield address
    assert "Traceback" not in log.read_text()


@pytest.fixture
def new_visitor(browser, server):
    """Each has a browser context of its own, and may request nothing from another host."""
    visitors = []

    def make(**options):
        visitors.append(Visitor(browser, server, **options))
        return visitors[-1]

    yield make
    for visitor in visitors:
        visitor.context.close()
        assert [
            url for url in visitor.requests if not url.startswith((server, "data:", "blob:"))
        ] == []


@pytest.fixture
def visitor(new_visitor):
    return new_visitor()
