from playwright.sync_api import expect

from tests.browser.driver import Visitor
from tests.browser.server import DASHBOARD, free_port, serving
from tests.raw_tables import raw_table


def test_work_outlasts_a_reload_and_a_kill_and_is_one_browsers_alone(browser, tmp_path):
    raw_table(200, trends=3).to_csv(tmp_path / "firms.csv", index=False)
    port = free_port()

    with serving(DASHBOARD, tmp_path, tmp_path / "log", port) as (address, process):
        owner = Visitor(browser, address).open("data").upload(tmp_path / "firms.csv")
        owner.mark("age", "Ignore").go_to("Learn").nudge("epochs", -1).tab("History")
        shown = owner.text
        assert "firms.csv" in shown
        assert "Restore run 2" in shown
        assert owner.open().text == shown
        process.kill()

    with serving(DASHBOARD, tmp_path, tmp_path / "log", port):
        assert owner.open().text == shown
        stranger = Visitor(browser, address).open("data")
        assert stranger.metric("Rows used") == "392"
        assert "Recent work" not in stranger.text

    cookies = [
        next(cookie for cookie in visitor.context.cookies() if cookie["name"] == "lm3l_visitor")
        for visitor in (owner, stranger)
    ]
    assert cookies[0]["value"] != cookies[1]["value"]
    assert cookies[0]["httpOnly"]
    assert not any(cookies[0]["value"] in url for url in owner.requests)
    for visitor in (owner, stranger):
        visitor.context.close()


def test_a_comparison_runs_on_through_a_reload(visitor):
    page = visitor.open("compare").page
    page.get_by_text("Benchmark sets", exact=True).click()
    visitor.settle().press("Run the comparison", wait=False)
    expect(page.get_by_test_id("stMain")).to_contain_text("So far:")
    page.reload()
    expect(page.get_by_test_id("stProgress")).to_contain_text("Running the comparison")
    assert "Stopped before the end" in visitor.press("Stop").text
