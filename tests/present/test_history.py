import pytest

from lm3l.learners.settings import SETTINGS, Settings
from lm3l.present.history import settings_texts
from lm3l.present.wording import UNDEFINED
from tests.study.helpers import study_of


@pytest.mark.parametrize(
    ("values", "learner", "shown"),
    [
        ("123", None, UNDEFINED),
        ("pqr", None, "L0: all in one map"),
        ("pqr", "LFDA", "Separate blocks: LFDA"),
    ],
)
def test_a_run_says_how_it_treated_the_free_features(values, learner, shown):
    rows = "".join(f"{row**2},{values[row % 3]},{row // 10}\n" for row in range(30))
    run = study_of("pay,other,grade\n" + rows, Settings(epochs=2, free_learner=learner)).fit()
    assert settings_texts(run)[SETTINGS["free_learner"].label] == shown
