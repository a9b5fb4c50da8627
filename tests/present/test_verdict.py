from dataclasses import replace

import numpy as np
import pytest

from lm3l.analysis.views import view_rows
from lm3l.evaluation.runs import cross_validated_errors, run_at_epoch
from lm3l.learners.settings import Settings
from lm3l.present import wording
from lm3l.present.verdict import Tone, judge
from lm3l.study.study import Study, with_adjusted_scores
from tests.study.helpers import study_of


def test_auto_mpg_predicts_better_with_no_pair_left_and_the_verdict_says_both():
    study = Study.of_sample("auto_mpg")
    run = study.fit()
    run = study.record_errors(run, cross_validated_errors(study.dataset, run.settings))
    verdict = judge(run)
    assert verdict.tone is Tone.WARNING
    assert verdict.headline == "Predictions improve, but no comparable pair is left."
    assert f"falls from 0.319 to {run.errors.after:.3f}" in verdict.detail
    assert "no win over a control" in verdict.detail


@pytest.mark.parametrize(
    ("name", "tone", "words"),
    [
        ("esl", Tone.NEUTRAL, "does about the same"),
        ("balance", Tone.GOOD, "no clashes to remove, and it kept every consistent pair"),
        ("windsor_housing", Tone.WARNING, "only because there is nothing to compare"),
    ],
)
def test_verdicts(name, tone, words):
    verdict = judge(Study.of_sample(name).fit())
    assert verdict.tone is tone
    assert words in f"{verdict.headline} {verdict.detail}"


def test_a_table_with_no_comparable_pair():
    rows = "".join(f"{n},{9 - n},{n % 3}\n" for n in (3, 1, 4, 2, 5, 9, 7))
    verdict = judge(study_of("a,b,grade\n" + rows, Settings(eta0=1e-3)).fit())
    assert verdict.headline.endswith("it ranks none of the pairs with different classes.")


def test_history_finds_and_restores_runs_without_refitting():
    study = Study.of_sample("machine_cpu")
    first = study.fit()
    early = study.record(run_at_epoch(study.dataset, first, 0))
    assert early.fate.after == first.fate.before
    study.set_settings(replace(study.settings, margin=1.0))
    assert study.current_run is None
    for run in (early, first):
        study.restore(run)
        assert study.current_run is run


def test_adjusted_scores_stand_beside_every_original_row():
    study = study_of("a,a (adjusted),grade\n1,$5,0\n,$6,1\n3,$7,1\n2,$9,0\n", Settings(eta0=1e-2))
    run = study.fit()
    frame = with_adjusted_scores(study.table, study.dataset, run)
    assert frame["a (adjusted)"].tolist() == ["$5", "$6", "$7", "$9"]
    assert frame.iloc[1, 3:].isna().all()
    assert np.allclose(frame.iloc[[0, 2, 3], 3:], study.dataset.X @ run.components.T)


def test_lines_in_the_picture_are_the_counted_clashes():
    study = Study.of_sample("machine_cpu")
    run = study.fit()
    for columns in ((0, 1), None):
        view = view_rows(study.dataset, run.components, columns)
        assert (len(view.before.lines), len(view.after.lines)) == (158, run.fate.after.clashing)


def test_shares_never_round_to_all_or_nothing():
    shares = (0, 0.001, 0.5, 0.999, 1, None)
    assert [wording.percent(share) for share in shares] == ["0%", "<1%", "50%", ">99%", "100%", "–"]
    assert wording.fine_percent(0.0000123456) == "0.00123%"


def test_a_control_with_no_ties_to_drop_gives_way_to_chance():
    random = np.random.default_rng(0)
    rows = "".join(f"{a},{b},{int(2 * (a + b) + e)}\n" for a, b, e in random.random((150, 3)))
    verdict = judge(study_of("a,b,grade\n" + rows, Settings(keep=0.7)).fit())
    assert "changes almost no pair, and dropping as many pairs at random" in verdict.detail
