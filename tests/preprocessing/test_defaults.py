"""Words that are no answer, numbers that are only names, and remarks."""

import numpy as np
import pytest

from lm3l import InputError
from lm3l.preprocessing.schema import Role
from tests.preprocessing.helpers import dataset_of, plain_schema, read


def table_text(**columns):
    rows = zip(*columns.values(), strict=True)
    return "\n".join(";".join(map(str, row)) for row in [columns, *rows])


@pytest.mark.parametrize(
    ("classes", "word"),
    [
        (("BB", "AAA"), "NR"),
        (("Ba1", "Aaa"), "WR"),
        (("low", "high"), "Not rated"),
        (("B", "A"), "unrated"),
        (("1", "2"), "N.R."),
        (("1 - Weak", "2 - Prime"), "9 - Don't know"),
        (("fail", "pass"), "Not yet graded"),
    ],
)
def test_not_rated_is_a_missing_class(classes, word):
    dataset = dataset_of(table_text(x=[5, 2, 3, 4], grade=[*classes, word, classes[0]]))
    assert (dataset.class_names, dataset.rows.tolist()) == (classes, [0, 1, 3])


def test_a_stated_order_decides_whether_not_rated_is_a_class():
    text = table_text(x=[5, 2, 3], grade=["wren", "emu", "NR"])
    assert len(dataset_of(text, levels=[("grade", ["wren", "emu"])])) == 2
    assert len(dataset_of(text, levels=[("grade", ["NR", "wren", "emu"])])) == 3
    with pytest.raises(InputError, match="order of `wren`, `emu` in"):
        dataset_of(text)


def test_no_answer_is_a_gap_on_a_scale_and_a_category_elsewhere():
    table = read(
        table_text(
            pay=["Under 5", "5-9", "10+", "Prefer not to say"],
            years=["1", "2", "3+", "unknown"],
            agency=["AA", "BBB", "AA", "NR"],
            owns=["yes", "no", "yes", "Don't know"],
            risk=["low", "medium", "high", "unknown"],
            state=["NY", "NY", "CA", "NR"],
            grade=[1, 2, 1, 2],
        )
    )
    schema, notices = plain_schema(table, "grade")
    assert list(schema.missing) == schema.monotone == ["pay", "years", "agency"]
    assert "In `agency`, `NR` was read as a gap." in notices
    assert "agency" not in plain_schema(table, "grade", [("agency", Role.FREE)])[0].missing


def test_numbers_that_are_only_names_are_ignored_unless_marked():
    codes = [25090, 10035, 25090, 94110]
    names = ["ZIP", "Postal code", "postCode", "PLZ", "home_zip5", "Phone number", "branch_id"]
    names += ["customer_no", "Store number"]
    quantities = {"zip income": codes, "phone": [0, 1, 1, 0], "school code": [1, 2, 3, 1]}
    quantities |= {"month": ["01", "02", "11", "02"]}
    columns = dict.fromkeys(names, codes) | {"area": ["01002", *codes[1:]]} | quantities
    table = read(table_text(**columns, grade=[1, 2, 1, 2]))
    assert plain_schema(table, "grade")[0].monotone == list(quantities)
    assert "ZIP" in plain_schema(table, "grade", [("ZIP", Role.DIRECT)])[0].monotone


def test_rare_remarks_drop_no_row():
    def some(*cells):
        return [*cells, *[""] * (20 - len(cells))]

    text = table_text(
        x=np.arange(20) % 7,
        grade=np.arange(20) % 2,
        seen=some("ok", "ok", "see file"),
        why=some("new job", "moved house", "on leave", "new job", "new job", "on leave"),
        Notes=some(*["call back"] * 11),
    )
    dataset = dataset_of(text)
    assert (len(dataset), [feature.name for feature in dataset.features]) == (20, ["x"])
