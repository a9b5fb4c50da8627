"""Cells that mean something other than what is stored, or than they seem."""

import io
import json

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
import xlsxwriter

from lm3l import FitWarning, InputError, load_table
from lm3l.io.reading import read_frame
from lm3l.io.scales import known_order, proposed_order
from lm3l.io.table import Kind, is_no_answer
from lm3l.io.writing import Sheet, csv_bytes, workbook_bytes
from tests.preprocessing.helpers import column_of, read, workbook


@pytest.mark.parametrize(
    "error", ["#DIV/0!", "#WERT!", "#¿NOMBRE?", "#NV", "#N/D", "#Н/Д", "#SPILL!", "Err:502", "####"]
)
def test_a_spreadsheets_error_is_a_gap_in_any_language(error):
    column = column_of(1, error, 3, 4)
    assert (column.gaps, column.faults) == (1, None)


def test_words_for_no_answer_are_told_from_low_steps():
    unanswered = ["Can't choose", "Not ascertained", "8. Don’t know / not sure", "Weiß nicht"]
    assert all(map(is_no_answer, unanswered))
    assert not any(map(is_no_answer, ["Not at all", "No", "Not satisfied", "Does not meet"]))


@pytest.mark.parametrize(
    "order",
    [
        ("low risk", "mid risk", "high risk"),
        ("None", "Priority: Low", "Priority: High"),
        ("LowIncome", "MiddleIncome", "VeryHighIncome"),
        ("Below expectations", "Meets expectations", "Far exceeds expectations"),
    ],
)
def test_a_scale_is_known_whatever_noun_goes_with_it(order):
    assert known_order(sorted(order)) == order


def test_a_shared_negation_is_no_noun():
    assert known_order(["not bad", "not good"]) is None


@pytest.mark.parametrize(
    ("cells", "kind"),
    [(["1,2", "3", "2,5", "1,4"], Kind.WORDS), (["1,5", "2", "2,5", "3,5"], Kind.NUMBER)],
)
def test_two_choices_are_told_from_decimals_with_no_other_column_to_go_by(cells, kind):
    assert column_of(*cells).kind is kind


def test_numerals_keep_their_declared_order_unless_the_file_lost_it():
    ranks = pd.Categorical(list("2314"), list("4321"), ordered=True)
    frame = pd.DataFrame({"rank": ranks, "number": ranks.rename_categories(int)})
    assert {proposed_order(column) for column in read_frame(frame).columns} == {tuple("4321")}
    assert proposed_order(read(frame.to_parquet())["rank"]) == tuple("4321")
    bare = read(frame.to_parquet(use_dictionary=False))
    assert not bare["rank"].has_declared_order
    assert "`rank`, `number` as ordered" in bare.notices[0]


def test_spans_periods_and_bands_are_read_as_what_they_mean():
    frame = pd.DataFrame(
        {
            "span": pd.to_timedelta([25, 49, None], unit="h"),
            "quarter": pd.period_range("2024Q1", periods=3, freq="Q"),
            "band": pd.IntervalIndex.from_breaks([0, 5, 10, 20])[::-1],
        }
    )
    for table in (read_frame(frame), read(frame.to_parquet())):
        assert np.array_equal(table["span"].values, [25, 49, np.nan], equal_nan=True)
        assert (table["quarter"].kind, np.diff(table["quarter"].values)[0]) == (Kind.DATE, 91)
        assert proposed_order(table["band"]) == ("(0, 5]", "(5, 10]", "(10, 20]")
    cut = read_frame(pd.DataFrame({"cut": pd.cut([7, 1, np.nan], [0, 5, 10])}))["cut"]
    assert (proposed_order(cut), cut.gaps) == (("(0, 5]", "(5, 10]"), 1)


def test_another_librarys_frame_is_read_as_a_dataframe():
    arrow = pa.table({"size": [1, 2, 3], "grade": [0, 1, 1]})
    assert load_table(arrow, target="grade", auto=False).roles == {"size": "direct"}


def test_json_may_be_keyed_by_case_or_by_column():
    frame = pd.DataFrame({"pay": [3, 4, 5], "grade": [1, 2, 2]}, ["ann", "bo", "cy"])
    for orient in ("index", "columns"):
        assert read(frame.to_json(orient=orient))["pay"].values.tolist() == [3, 4, 5]
    assert len(read(json.dumps({"a": {"x": 1, "y": 2, "z": "u"}, "b": {"x": 3, "z": "v"}}))) == 2


def saved_by(write, frame, tmp_path, **arguments):
    write(frame, tmp_path / "saved", **arguments)
    return (tmp_path / "saved").read_bytes()


def test_dates_and_spans_follow_the_variables_own_format(tmp_path):
    spans = pd.DataFrame({"wait": [25 * 3600.0, 49 * 3600.0], "day": [86_400.0 * 141_428, 1e18]})
    formats = {"wait": "TIME8", "day": "DATE11"}
    table = read(saved_by(pyreadstat.write_sav, spans, tmp_path, variable_format=formats))
    assert (table["wait"].values.tolist(), table["day"].text[1]) == ([25, 49], "1970-01-01")
    formats = {"m": "%tm", "d": "%tdDD/NN/CCYY", "q": "%tq", "w": "%tw"}
    counts = pd.DataFrame(dict.fromkeys(formats, (53.0, 0.0, 9e9)))
    table = read(saved_by(pyreadstat.write_dta, counts, tmp_path, variable_format=formats))
    firsts = ["1964-06-01", "1960-02-23", "1973-04-01", "1961-01-08"]
    assert table.as_text().loc[1].tolist() == firsts
    assert all(column.faults.lines == (3,) for column in table.columns)


def test_statas_floats_and_old_encodings_are_read_as_typed():
    buffer = io.BytesIO()
    word = "Омск".encode("cp1251").decode("latin-1")
    frame = pd.DataFrame({"x": np.float32([1.1, 2]), "town": [word, "a"]})
    frame.to_stata(buffer, version=117, write_index=False)
    table = read(buffer.getvalue())
    assert (table["x"].values[0], table.reading.encoding) == (1.1, "cp1252")
    assert "encoding" in table.notices[0]
    assert read(buffer.getvalue(), encoding="cp1251")["town"].text[1] == "Омск"


def test_one_unlabelled_code_leaves_the_other_rows_their_labels(tmp_path):
    labels = {"home": {1: "rent", 2: "own"}, "mood": {1: "low", 5: "high"}}
    frame = pd.DataFrame({"home": [1, 2, 7], "mood": [1, 3, 5]})
    table = read(saved_by(pyreadstat.write_sav, frame, tmp_path, variable_value_labels=labels))
    assert (table["home"].text.tolist(), table["mood"].kind) == (["rent", "own", "7"], Kind.NUMBER)


def test_formulas_that_were_never_worked_out_are_named():
    rows = [["x", "twice"], *([n, f"=A{n + 1}*2"] for n in range(1, 6))]
    zeros = io.BytesIO()
    with xlsxwriter.Workbook(zeros) as book:
        sheet = book.add_worksheet()
        for line, row in enumerate(rows):
            sheet.write_row(line, 0, row)
    for content in (workbook(notes=[["a"]], data=rows), zeros.getvalue()):
        with pytest.raises(InputError, match="formulas in column B have no values"):
            read(content)
    few = read(workbook(data=[*rows[:2], *([n, n] for n in range(5))]))
    assert (few["twice"].gaps, "`B2`" in few.notices[0]) == (1, True)


def test_a_phone_number_is_guarded_and_a_signed_number_is_not():
    phones, numbers = ["+31 20 555", "+31 205 555", "+31.20.555"], ["-1 234.5", "+2.5", "-3%"]
    lines = csv_bytes(pd.DataFrame({"x": phones + numbers})).decode().splitlines()
    assert lines[1:] == [f"'{phone}" for phone in phones] + numbers


def test_text_that_a_workbook_cannot_hold_is_not_cut_silently():
    with pytest.warns(FitWarning, match="`note` is too long"):
        content = workbook_bytes(Sheet("Notes", pd.DataFrame({"note": ["x" * 40_000]})))
    assert openpyxl.load_workbook(io.BytesIO(content)).active["A2"].value.startswith("[Cut from")
