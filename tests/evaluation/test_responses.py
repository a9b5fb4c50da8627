"""Trial fits, the settings that a table opens on, and the ways out of a dead end."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from lm3l import LM3L, count_pairs
from lm3l.analysis.remedies import dead_end, find_remedy, has_collapsed, learned_nothing
from lm3l.evaluation import runs
from lm3l.evaluation.responses import (
    CONTROLS,
    fill_strips,
    known_response,
    open_trials,
    stops_of,
    strip_trials,
    suited_settings,
    with_value,
)
from lm3l.evaluation.runs import Tally, make_run, path_of
from lm3l.learners.settings import PAPER, Settings
from lm3l.study.first import first_study
from lm3l.study.study import Study
from tests.conftest import sample_dataset
from tests.raw_tables import raw_table
from tests.study.helpers import study_of


def librarys_counts(dataset, settings):
    learner = LM3L(dataset.directions, **settings.arguments).fit(
        dataset.X, dataset.y, gaps=dataset.gaps
    )
    return Tally.of(
        count_pairs(dataset.recorded(learner.components_), dataset.y, dataset.directions)
    )


def moved(settings, name, steps):
    stops = stops_of(name, settings)
    at = stops.index(getattr(settings, name)) + steps
    assert 0 <= at < len(stops)
    return with_value(settings, name, stops[at])


def smooth_table(seed, rows=150, features=3):
    random = np.random.default_rng(seed)
    merit = random.normal(size=(rows, 1))
    X = merit + random.normal(size=(rows, features)) * np.linspace(0.4, 1.5, features)
    frame = pd.DataFrame(X.round(3)).add_prefix("score ")
    return frame.assign(grade=pd.qcut(merit[:, 0], 4, labels=False))


@pytest.mark.parametrize("steps", [-2, 2])
@pytest.mark.parametrize("name", CONTROLS)
def test_on_the_first_page_two_steps_of_any_control_move_both_counts(name, steps):
    study = first_study()
    assert replace(study.settings, **{n: getattr(PAPER, n) for n in CONTROLS}) == PAPER
    shown = Tally.of(study.current_run.fate.after)
    assert shown == librarys_counts(study.dataset, study.settings)
    found = librarys_counts(study.dataset, moved(study.settings, name, steps))
    assert abs(found.comparable / shown.comparable - 1) > 0.1
    assert abs(found.clashing / shown.clashing - 1) > 0.1
    assert found.clashing > 0


@pytest.mark.parametrize("keep", [None, 0.8])
def test_each_bar_of_a_strip_is_what_that_setting_gives(keep):
    settings = Settings(eta0=1e-3, n_neighbors=10, epochs=10, keep=keep)
    dataset = study_of(smooth_table(0, 40).to_csv(index=False)).dataset
    trials = strip_trials(dataset, settings)
    assert len(trials) == sum(len(stops_of(name, settings)) - 1 for name in CONTROLS)
    fill_strips(dataset, settings)
    assert open_trials(dataset, settings) == []
    for trial in trials[::3]:
        other = with_value(settings, *trial)
        run = make_run(dataset, dataset.schema, other)
        found = known_response(dataset, other)
        assert (found.counts, found.loss_ratio) == (Tally.of(run.fate.after), run.loss_ratio)


def test_a_large_table_has_no_strips():
    assert strip_trials(sample_dataset("diamonds"), PAPER) == []


def test_a_watched_path_grows_by_exact_counts_and_changes_no_result(monkeypatch):
    monkeypatch.setattr(runs, "_FITTING_PER_COUNT", 0)
    study, seen = first_study(), []
    dataset = study.dataset
    run = make_run(dataset, study.schema, study.settings, None, lambda _, path: seen.append(path))
    assert run.fate == study.current_run.fate
    assert [max(path) for path in seen] == list(range(1, 41))
    assert path_of(dataset, run.training).items() <= seen[-1].items()
    for epoch in (0, 1, 17):
        mapped = dataset.recorded(run.training.maps[epoch])
        assert seen[-1][epoch] == Tally.of(count_pairs(mapped, dataset.y, dataset.directions))


@pytest.mark.parametrize("seed", range(4))
def test_a_table_opens_on_the_papers_method_with_pairs_that_its_controls_move(seed):
    frame = raw_table(300, seed=seed) if seed % 2 else smooth_table(seed, 150 + 100 * seed, 4)
    study = study_of(frame.to_csv(index=False), auto=True)
    study.set_settings(settings := suited_settings(study.dataset))
    run = study.fit()
    assert settings.keep is None
    assert run.fate.after.comparable >= 0.7 * run.control.after.comparable > 0
    further = librarys_counts(study.dataset, moved(settings, "eta0", 2))
    assert further.comparable != run.fate.after.comparable


def test_a_table_whose_ties_take_every_pair_opens_keeping_a_share():
    study = Study.of_sample("windsor_housing")
    study.set_settings(suited_settings(study.dataset))
    assert study.fit().fate.kept_share >= study.settings.keep == 0.75


def follow_remedy(study, earlier=None):
    """The dead end, its remedy, and the run after taking it, whose counts it must have foretold."""
    end = dead_end(study.dataset, study.fit(), earlier)
    remedy = find_remedy(study.table, study.dataset, end)
    study.set_schema(remedy.schema or study.schema)
    study.set_settings(remedy.settings)
    run = study.fit()
    assert Tally.of(run.fate.after) == remedy.counts
    return end, remedy, run


def test_overshoot_goes_back_to_an_epoch_that_had_pairs():
    end, remedy, run = follow_remedy(Study.of_sample("auto_mpg"))
    assert "Overshoot" in end.why and "Ties" not in end.why
    assert remedy.label == f"Go back to {run.settings.epochs} epochs"
    assert replace(run.settings, epochs=300) == PAPER and not has_collapsed(run.fate)


def test_ties_are_named_and_criteria_without_them_are_offered():
    frame = smooth_table(1, 200, 9)
    flags = [name for name in frame if name[-1] in "012345"]
    frame[flags] = (frame[flags] + np.random.default_rng(0).normal(0, 2, (200, 6)) > 0).astype(int)
    study = study_of(frame.to_csv(index=False), Settings(epochs=5), criteria=[*flags, "score 8"])
    end, remedy, run = follow_remedy(study)
    assert "**Ties:**" in end.why and "`score 8`" not in end.why
    assert set(run.schema.criteria_in_use) == {"score 6", "score 7", "score 8"}
    assert remedy.settings.keep is None and run.fate.kept_share > 0.5


def test_where_every_criterion_has_ties_keeping_a_share_is_offered():
    study = Study.of_sample("swd")
    study.set_settings(Settings(epochs=5))
    assert follow_remedy(study)[2].fate.kept_share >= 0.75


def test_too_many_criteria_give_way_to_the_proposed_ones():
    frame = smooth_table(2, 200, 40)
    frame.iloc[:, :36] += np.random.default_rng(0).normal(0, 4, (200, 36))
    study = study_of(frame.to_csv(index=False), Settings(epochs=2), criteria=list(frame)[:-1])
    assert study.fit().fate.before.is_sparse
    assert follow_remedy(study)[2].fate.before.coverage >= 0.2


@pytest.mark.parametrize(
    ("name", "settings", "move", "words"),
    [
        ("machine_cpu", Settings(epochs=50), {"margin": 0.05}, "**Ties:**"),
        ("cars", Settings(eta0=1e-4, epochs=20, keep=0.8), {"margin": 1}, "share to keep decides"),
        ("lev", Settings(eta0=1e-5, epochs=200), {"epochs": 250}, "the map is the same"),
    ],
)
def test_a_move_that_changes_nothing_says_why_and_offers_one_that_does(name, settings, move, words):
    study = Study.of_sample(name)
    study.set_settings(settings)
    earlier = study.fit()
    study.set_settings(replace(settings, **move))
    end, _, run = follow_remedy(study, earlier)
    assert end.is_idle_move and words in end.why
    assert abs(run.fate.after.comparable / earlier.fate.after.comparable - 1) >= 0.01


def test_a_move_that_changes_the_counts_is_no_dead_end():
    study = first_study()
    earlier = study.current_run
    study.set_settings(moved(study.settings, "margin", 1))
    assert dead_end(study.dataset, study.fit(), earlier) is None


def test_the_remedy_for_no_triplets_really_learns():
    near = "".join(f"{n % 5},{n % 7},0\n{n % 5 + 20},{n % 7},1\n" for n in range(70))
    study = study_of("a,b,grade\n" + near, Settings(n_neighbors=3))
    assert "no triplets" in study.fit().training.why_nothing
    assert not learned_nothing(follow_remedy(study)[2])


def test_no_remedy_is_offered_where_none_helps():
    study = study_of("a,grade\n1,0\n2,1\n")
    assert find_remedy(study.table, study.dataset, dead_end(study.dataset, study.fit())) is None
