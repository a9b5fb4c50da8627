import re

import numpy as np
import pandas as pd
from playwright.sync_api import expect

from lm3l import LM3L, count_pairs
from tests.conftest import ROOT


def test_upload_mark_tune_and_find_the_librarys_counts(visitor, tmp_path):
    path = ROOT / "sample_data" / "machine_cpu.csv"
    frame = pd.read_csv(path)
    X = frame.drop(columns="performance")
    X = ((X - X.min()) / (X.max() - X.min())).round(12)
    y = pd.qcut(frame["performance"], 5)
    directions = [-1, 1, 1, 0, 1, 1]

    def counts_at(margin):
        learner = LM3L(directions, margin=margin, random_state=0)
        mapped = learner.fit_transform(X, y)
        return mapped, count_pairs(mapped, y, directions)

    before, (mapped, after) = count_pairs(X, y, directions), counts_at(0.4)
    assert after != counts_at(0.1)[1]

    visitor.open("data").upload(path)
    visitor.mark("cache_kb", "Non-monotonic").tab("Gaps and scaling").choose("scaling", "By range")
    assert visitor.metric("Comparable pairs") == f"{before.comparable:,}"
    visitor.go_to("Learn").press("Reset to the paper").nudge("margin", 2)
    assert visitor.measure("Comparable pairs")[:2] == [
        f"{before.comparable:,}",
        f"{after.comparable:,}",
    ]
    assert visitor.measure("Clashing pairs")[:2] == [f"{before.clashing:,}", f"{after.clashing:,}"]

    download = pd.read_csv(visitor.download("adjusted scores", tmp_path))
    assert download.iloc[:, :7].equals(frame)
    assert np.allclose(download.iloc[:, 7:], mapped)


def test_opens_on_a_finished_result_and_the_papers_values_get_their_warning(visitor):
    assert visitor.open().measure("Comparable pairs")[0] == "30,727"
    assert visitor.measure("Mean absolute error")[0] == "0.319"
    visitor.press("Reset to the paper")
    assert "Predictions improve, but no comparable pair is left." in visitor.text


def test_a_large_table_shows_a_preview_and_progress_stays_responsive_and_stops(visitor):
    page = visitor.open().press("Reset to the paper").nudge("n_neighbors", 13).page
    visitor.go_to("Data").choose("table", "diamonds")
    page.get_by_test_id("stTopNavLink").filter(has_text="Learn").click()
    expect(page.get_by_text("This is only a preview")).to_be_visible()
    expect(page.get_by_test_id("stProgress")).to_contain_text("learning the map")
    page.get_by_test_id("stTopNavLink").filter(has_text="Data").click()
    assert visitor.metric("Rows used") == "53,940"
    page.get_by_test_id("stTopNavLink").filter(has_text="Learn").click()
    visitor.press("Stop")
    assert "Stopped." in visitor.text
    assert "only a preview" in visitor.text and "Download" not in visitor.text


def test_controls_that_load_late_keep_their_values(visitor):
    """On a slow line, a page reruns before the code of its controls has arrived."""
    held = []
    late = re.compile(r"/static/js/(Slider|ButtonGroup|Selectbox|Radio)")
    for path, expected in (("", "21,419"), ("compare", "The lowest error")):
        visitor.page.route(late, lambda route: held.append(route))
        visitor.page.goto(f"{visitor.address}/{path}")
        expect(visitor.page.get_by_test_id("stMain")).to_contain_text("0.319")
        assert held
        while held:
            held.pop().continue_()
        visitor.page.unroute(late)
        visitor.settle().page.get_by_role("tab").nth(1).click()
        assert expected in visitor.settle().text
    assert "η0 = 0.001, λ = 0.1, K = 20, 20 epochs, keeping 70%" in visitor.go_to("Learn").text
