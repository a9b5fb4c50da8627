import re

from tests.browser.server import DASHBOARD, serving
from tests.browser.wire import crowd


def test_thirty_visitors_each_get_their_own_numbers(tmp_path):
    with serving(DASHBOARD, tmp_path, tmp_path / "log") as (address, process):
        visits = crowd(address, 30)
        assert process.poll() is None
    for seat, visit in enumerate(visits):
        assert (visit.shown, visit.problems) == (visit.expected, [])
        assert set(re.findall(r"score_(\d+)_", visit.text)) == {str(seat)}
    assert "Traceback" not in (tmp_path / "log").read_text()
