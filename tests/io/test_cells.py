"""Numbers, dates, words and gaps as people type them."""

import numpy as np
import pytest

from lm3l.io.dates import date_text
from lm3l.io.scales import known_order
from lm3l.io.table import Kind
from tests.preprocessing.helpers import column_of, read


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "12,34,567", "1e3", ".5", "+2"], [1234.5, 1234567, 1000, 0.5, 2]),
        (["1.234,5", "0,25", "1.000"], [1234.5, 0.25, 1000]),
        (["1 234,5", "1\u00a0000", "1\u202f000"], [1234.5, 1000, 1000]),
        (["1'234.5", "2’000"], [1234.5, 2000]),
        (["$5", "-$1,000", "$-2", "($3.50)", "7"], [5, -1000, -2, -3.5, 7]),
        (["4,5 €", "€ 3", "−2 €"], [4.5, 3, -2]),
        (["16.4%", "3 %", "0"], [16.4, 3, 0]),
        (["5-", "(6)", "１２"], [-5, -6, 12]),
        (["1 year", "3 years", "10 Years"], [1, 3, 10]),
        (["1.234", "5.678"], [1.234, 5.678]),
        (["1,234", "950"], [1234, 950]),
        (["1", "2", "N/A", "?", "-", "None", "#DIV/0!", "nan", ""], [1, 2, *[np.nan] * 7]),
        (["1970-01-02", "1970/1/3", "1970-01-04T12:00:00+12:00"], [1, 2, 3]),
        (["02/01/1970", "13/01/1970"], [1, 12]),
        (["01/02/1970", "01/13/1970 12:00 PM"], [1, 12.5]),
        (["02.01.1970", "03.01.1970"], [1, 2]),
        (["2 Jan 1970", "January 3, 1970", "04-Jan-1970"], [1, 2, 3]),
        (["$ -", "$ 5.00", "- $"], [0, 5, 0]),
        (["Friday, January 2, 1970", "Sat 3 Jan 1970"], [1, 2]),
        (["Jan-70", "02/1970", "03.1970"], [0, 31, 59]),
    ],
)
def test_values(cells, values):
    column = column_of(*cells)
    assert column.faults is None
    assert np.array_equal(column.values, values, equal_nan=True)


@pytest.mark.parametrize(
    ("cells", "separator", "line", "cause", "flag"),
    [
        (["1", "2", "l2", "4"], ",", 4, "not a number", "--ignore"),
        (["1", "inf", "3"], ",", 3, "not a finite number", "--ignore"),
        (["1", "2", "1e999"], ",", 4, "not a finite number", "--ignore"),
        (["5%", "6%", "0.07"], ",", 4, "unit differs", "--ignore"),
        (["$5", "$6", "€7"], ",", 4, "unit differs", "--ignore"),
        (["900", "800", "12kg"], ",", 4, "unit differs", "--ignore"),
        (["5 m", "7 m", "6 ms"], ",", 4, "unit differs", "--ignore"),
        ([*map(str, range(60)), "5<10"], ",", 62, "not a number", "--ignore"),
        ([*map(str, range(60)), "1 under 100"], ",", 62, "not a number", "--ignore"),
        (["1", "2", "10⁶"], ",", 4, "not a number", "--ignore"),
        (["1.5", "2.5", "3,5"], ",", 4, "decimal mark", "--decimal"),
        (["7", "1.234"], ";", 3, "decimals or for thousands", "--decimal"),
        (["950", "1.234"], ",", 3, "decimals or for thousands", "--decimal"),
        (["01/02/2024", "03/04/2024"], ",", 2, "the day or the month", "--dates"),
        (["2024-01-01", "2024-01-02", "2024-02-31"], ",", 4, "not a date", "--ignore"),
    ],
)
def test_faults_name_the_line_the_cell_and_the_cause(cells, separator, line, cause, flag):
    column = column_of(*cells, separator=separator)
    error = column.faults.error(column)
    assert f"`{cells[line - 2]}` on line {line}" in str(error)
    assert cause in str(error)
    assert error.flag == flag


@pytest.mark.parametrize("years", [(1945, 1965, 1980, 2005), (2024, 2031, 2049), (1965,)])
@pytest.mark.parametrize("notation", ["13/01/{:02}", "13-Jan-{:02}"])
def test_two_digit_years_keep_their_order_and_show_their_span(years, notation):
    table = read("x,grade\n" + "".join(f"{notation.format(year % 100)},1\n" for year in years))
    assert [date_text(days) for days in table["x"].values] == [f"{year}-01-13" for year in years]
    assert f"from {years[0]}-01-13 to {years[-1]}-01-13" in table.notices[0]


def test_options_settle_what_is_ambiguous():
    assert column_of("1.234", separator=";", decimal=",").values.tolist() == [1234]
    assert column_of("1.234", separator=";", decimal=".").values.tolist() == [1.234]
    assert column_of("01/02/1970", day_first=True).values.tolist() == [31]
    assert column_of("01/02/1970", day_first=False).values.tolist() == [1]


def test_one_column_shows_the_decimal_mark_for_another():
    assert read("a;b\n1.234;0,5\n2.000;1,5\n")["a"].values.tolist() == [1234, 2000]


def test_levels_ignore_case_and_spaces_and_none_is_one():
    column = column_of(
        "Very good", "very  GOOD ", "None", "n/a", "Very good.", "Café", "Cafe\u0301"
    )
    assert column.levels == ("Very good", "None", "Café")
    assert np.array_equal(column.values, [0, 0, 1, np.nan, 0, 2, 2], equal_nan=True)


@pytest.mark.parametrize("cells", [["A1", "B2", "C3"], ["1a", "2b", "3c"], ["18-25", "26-35"]])
def test_codes_and_ranges_are_words(cells):
    assert column_of(*cells).kind is Kind.WORDS


@pytest.mark.parametrize(
    "order",
    [
        ("Very_Low", "low", "MEDIUM", "high"),
        ("No", "Yes"),
        ("poor", "fair", "good", "very good", "excellent"),
        ("Strongly disagree", "Disagree", "Neutral", "Agree"),
        ("D", "CCC", "B", "BB+", "BBB-", "A", "AA-", "AAA"),
        ("Caa1", "B3", "Baa2", "Aa1", "Aaa"),
    ],
)
def test_known_scales(order):
    assert known_order(sorted(order)) == order


@pytest.mark.parametrize(
    "levels", [["A", "B", "C"], ["low", "heron"], ["med", "medium"], ["F", "M"]]
)
def test_no_order_is_guessed(levels):
    assert known_order(levels) is None
