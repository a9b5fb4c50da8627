"""The Learn page: its first screen, its strips and its tabs."""

import json
import re
from dataclasses import replace
from unittest.mock import Mock

from streamlit.errors import StreamlitInvalidLayoutContextError

from lm3l.app.learn.outcome import take_point
from lm3l.evaluation.responses import STARTING, fill_strips, respond, suited_settings
from lm3l.learners.settings import PAPER
from tests.raw_tables import raw_table


def html(dashboard, marker):
    return "".join(e.proto.body for e in dashboard.app.get("html") if marker in e.proto.body)


def headline(dashboard):
    return " ".join(re.sub("<[^>]*>", " ", html(dashboard, 'class="headline"')).split())


def plane(dashboard):
    traces = json.loads(dashboard.app.get("plotly_chart")[0].proto.spec)["data"]
    return {trace.get("name"): trace for trace in traces}


def test_it_opens_on_a_finished_result_and_each_move_is_set_against_the_last(first_visit):
    study = first_visit.space.study
    first = study.current_run
    assert "41,985 → 27,899" in headline(first_visit) and "72 of 235" in headline(first_visit)
    first_visit.set("select_slider", "margin", 0.2)
    now = study.current_run.fate.after.comparable
    assert f"41,985 → {now:,} ▼ Down from 27,899 with λ = 0.05" in headline(first_visit)
    assert "Down from 27,899" in headline(first_visit.tab("learn-tab", "Peers"))
    assert first_visit.press("As opened").space.study.current_run is first
    assert f"▲ Up from {now:,} with λ = 0.2" in headline(first_visit)
    assert first_visit.press("The paper's values").space.study.settings == PAPER


def test_a_point_of_the_plane_gives_its_map(first_visit):
    space = first_visit.space
    first = space.study.current_run
    traces = plane(first_visit.run())
    assert {"This run", "Path by epoch", "Control", "Keeping a share"} <= set(traces)
    take_point(space, *traces["Keeping a share"]["customdata"][5])
    assert space.study.settings.keep == 0.8 and first_visit.run()
    assert space.study.current_run.fate.kept_share >= 0.8
    assert "η0, λ, K and the epochs now move only these" in first_visit.text
    assert f"Loss 100% → {space.study.current_run.loss_ratio:.1%}" in headline(first_visit)
    take_point(space, *plane(first_visit)["Earlier runs"]["customdata"][0])
    assert space.study.current_run is first
    path = traces["Path by epoch"]
    take_point(space, *path["customdata"][6])
    counts = first_visit.run().space.study.current_run.fate.after
    assert path["hovertext"][6].endswith(
        f"{counts.comparable:,} comparable, {counts.clashing} clashing"
    )


def test_a_strip_shows_only_what_was_fitted_for_the_settings_in_use(first_visit):
    study = first_visit.space.study
    first_visit.space.tune(seed=7, n_neighbors=5, epochs=2)
    assert "λ = 3: not tried" in html(first_visit.run(), 'data-control="margin"')
    found = respond(study.dataset, replace(study.settings, margin=3)).counts
    assert f"λ = 3: {found.comparable:,} comparable" in html(first_visit.run(), "margin")
    assert "λ = 3: not tried" in html(first_visit.set("select_slider", "epochs", 1), "margin")


def test_a_flat_strip_says_so(dashboard):
    dashboard.go_to("data").upload_plain("t.csv", "a,grade\n1,0\n2,1\n4,0\n5,1\n").go_to("learn")
    fill_strips(dashboard.space.study.dataset, dashboard.space.study.settings)
    assert html(dashboard.run(), 'class="strip"').count("No effect here") == 4


def test_an_upload_opens_on_its_own_settings_and_the_controls_show_them(dashboard):
    dashboard.go_to("data").upload("firms.csv", raw_table(200).to_csv(index=False))
    study = dashboard.go_to("learn").space.study
    assert study.settings == suited_settings(study.dataset) != STARTING
    assert [run.settings for run in study.runs] == [study.settings]
    for name in ("eta0", "n_neighbors", "epochs"):
        assert dashboard.control("select_slider", name).value == getattr(study.settings, name)


def test_a_dead_end_says_why_and_its_button_gives_what_it_foretold(dashboard):
    dashboard.go_to("data").set("selectbox", "table", "auto_mpg").go_to("learn")
    dashboard.press("The paper's values")
    assert "**No comparable pair is left.** **Overshoot:**" in dashboard.app.warning[0].value
    foretold = re.search(r"That gives ([\d,]+) comparable", dashboard.text)[1]
    assert f"30,727 → {foretold}" in headline(dashboard.press("Go back to"))
    assert not dashboard.app.warning


def test_features_are_marked_without_leaving_the_page(first_visit):
    first_visit.app.session_state["mark-features"] = True
    assert "L0 block" in first_visit.run().text
    assert "Role" in first_visit.app.dataframe[0].value
    first_visit.mark("year", "non-monotonic")
    assert "62,290 →" in headline(first_visit) and "with the earlier features" in headline(
        first_visit
    )


def test_the_tabs_put_the_map_in_words(first_visit):
    text = first_visit.text
    assert re.search(r"`weight` \(lower is better\) needs a lead of [\d.]+ for each", text)
    assert "It breaks the rule for" in text
    assert "Broken" in set(first_visit.app.dataframe[0].value["Rule"])
    assert "looks most at" in first_visit.tab("learn-tab", "Distance").text
    assert "over 5 folds" in first_visit.app.get("plotly_chart")[-1].proto.spec
    first_visit.tab("learn-tab", "Peers")
    assert [len(table.value) for table in first_visit.app.dataframe] == [6, 6]
    assert "made 0 new comparable pairs" in first_visit.tab("learn-tab", "All measures").text


def test_strips_that_a_move_overtakes_are_dropped_quietly(dashboard, monkeypatch):
    overtaken = Mock(side_effect=StreamlitInvalidLayoutContextError("No place was reserved."))
    monkeypatch.setattr("lm3l.app.learn.controls.open_trials", lambda *_: True)
    monkeypatch.setattr("lm3l.app.learn.controls._draw_strips", overtaken)
    assert dashboard.go_to("learn").errors == [] and overtaken.called
