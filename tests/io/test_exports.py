"""Files as other programs export them, from the file to the counts and to new grades."""

import json

import pandas as pd
import pytest

from lm3l.cli import main
from tests.conftest import INPUTS, ROOT

EXPORTS = ROOT / "tests" / "exports"
EXPECTED = json.loads((EXPORTS / "expected.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", EXPECTED)
def test_exports_give_their_result(capsys, name):
    expected = EXPECTED[name]
    assert (
        main(
            ["audit", str(EXPORTS / name), *expected["flags"], "--no-auto", "--drop-gaps", "--json"]
        )
        == 0
    )
    found = json.loads(capsys.readouterr().out)
    assert all(found[field] == expected[field] for field in ("rows", "comparable", "clashing"))


def test_new_cases_in_the_same_spellings_get_the_grades_of_their_rows(tmp_path):
    sources = {
        "income": "short_amounts",
        "years": "open_ended_years",
        "rating": "not_rated",
    }
    frame = pd.read_csv(INPUTS / "clean.csv")[["debt"]]
    for column, name in sources.items():
        frame[column] = pd.read_csv(EXPORTS / f"{name}.csv")[column]
    frame["band"] = pd.read_csv(EXPORTS / "money_bands.csv")["income"]
    frame["quarter"] = pd.read_csv(EXPORTS / "quarters.csv")["years"]
    frame["time"] = pd.read_csv(EXPORTS / "durations.csv")["years"]
    table, study, out = (str(tmp_path / name) for name in ("t.csv", "s.lm3l", "out.csv"))
    frame.to_csv(table, index=False)
    flags = ["--target", "rating", "--inverse", "debt", "--epochs", "1"]
    assert main(["fit", table, *flags, "--out", study]) == 0

    def grades(cases):
        assert main(["predict", study, str(cases), "--out", out]) == 0
        return pd.read_csv(out)["predicted"]

    every = grades(table)
    assert set(every) == {"BBB", "AA", "AAA"}
    cases = tmp_path / "new.json.gz"
    for rows in ([1], [0, 4, 7]):
        frame.drop(columns="rating").iloc[rows].to_json(cases, orient="records")
        assert grades(cases).tolist() == every[rows].tolist()
