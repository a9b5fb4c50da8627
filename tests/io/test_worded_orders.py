"""Words that carry their own order or amount."""

import numpy as np
import pytest

from lm3l.io.dates import date_text
from lm3l.io.scales import known_order, proposed_order
from lm3l.io.table import Kind
from lm3l.preprocessing.encoding import level_indices
from tests import parsers
from tests.preprocessing.helpers import column_of, read

ORDERS = """
Under $25,000 | $25,000 - $49,999 | $50,000 to $99,999 | $100,000 or more
$1 under $500 | $500 under $2,000 | $2,000 or more
1 under 100 | 100 under 500 | 500 under 900
Less than £10k | £10k–£20k | £20k—£100k | More than £100k
< €500 | €500 – €999 | €1.000 – €1.999 | ≥ €2.000
unter 1.000 € | 1.000 bis unter 2.000 € | 2.000 € und mehr
Moins de 900 € | 900 à 1 500 € | Plus de 1 500 €
Up to 999 USD | 1,000-9,999 USD | 10,000+ USD
No income | Below ₹50,000 | ₹50,000 - ₹1,00,000 | Above ₹1,00,000
<=50K | >50K
<$1M | $1M-$10M | $10M-$1B | >$1B
£500k or less | £0.5m - £2m | £2m - £1bn | over £1bn
0-500 | 500-1k | 1-5k | 10-20k | 20k+
Under $1 million | $1 million to $5 million | $5 million and above
Between $5 and $9.99 | Between $10 and $14.99 | $15 & over
17 or younger | 18-24 | 25 - 34 | 100 or older
Under 18 years old | 18 to 64 years old | 65 years and over
00-04 | 05-09 | 10-14 | 85+
Age 5-9 | Age 10-14 | Age 15+
< 1 year | 1 year | 2 years | 10+ years
Less than a year | One to two years | 3-5 years | More than five years
Under 6 months | 6-12 months | 1-2 years | 2 years+
2 weeks or less | 3 weeks - 6 months | 6 months to 1 year | At least 1 year
0-1 | 2-5 years | 10 years or longer
None | 1-2 | 3-10 | 11 or more
1-9 employees | 10-249 employees | 250+ employees
No more than 5 | 6 to 20 | No less than 21
0-9% | 10%-49% | 50% or higher
0,5 - 1,5 | 1,5 - 10 | über 10
below -10 | -10 to -5 | -5 - 0 | 0 to 5
(-inf, 0.5] | (0.5, 2.0] | (2.0, 10.0] | (10.0, inf]
[0,5) | [5,100) | [100,1e+03)
x<0 | 0<=x<200 | x>=200
<5 | <10 | <20 | 20+
2 | 3 | 4 | 5more
Before 1990 | 1990-1999 | 2000 or later
a) Under 18 | b) 18-24 | c) 25+
1. <5 | 2. 5-9 | 3. 10+
Young (18-24) | Middle-aged (25-59) | Old (60+)
Less than or equal to 5 | 6-9 | Greater than or equal to 10
1999/00 | 2019-20 | FY 2020/2021
Once a week | Twice a week | 3 times a week
1 - Poor | 2 - Fair | 10 - Superb
(1) Poor | (2) Fair | (3) Ace
Poor (1) | Fair (2) | Ace (3)
Poor [1] | Fair [2] | Ace [3]
1. Weak | 2. Sound | 3. Prime
1) Weak | 2) Sound | 3) Prime
1=Weak | 2=Sound | 3=Prime
1: Weak | 2: Sound | 3: Prime
01_weak | 02_sound | 03_prime
1 Weak | 2 Sound | 3 Prime
1 – Weak | 2 – Sound | 3 – Prime
1 (Weak) | 2 (Sound) | 3 (Prime)
Weak - 1 | Sound - 2 | Prime - 3
Weak 1 | Sound 2 | Prime 3
-2 Hate it | -1 Dislike it | 0 Neither | +1 Like it
0 - Not at all likely | 1 | 5 | 9 | 10 - Extremely likely
1 star | 2 stars | 5 stars
★☆☆ | ★★☆ | ★★★
2/10 | 9/10 | 10/10
Level 1 | Level 2 | Level 10
Stage I | Stage IIa | Stage IIb | Stage IV | Stage IX
1st | 2nd | 3rd | 11th
First class | Second class | Third class
I | II | IV | V
FY22 | FY23 | FY24
D | SD | CC | CCC+ | B− | BB | BBB– | A+ | AA- | AAA
RD | C | CCC | BBB+ | AA
C | Ca | Caa3 | B1 | Ba2 | (P)Baa1 | A3 | Aa2 (sf) | Aaa
BB+ *- | BBBsf | AA (low) | AA | AA (high) | AAA(sf)
B | A-3 | A-2 | A-1 | A-1+
NP | P-3 | P-2 | P-1
F3 | F2 | F1 | F1+
"""
NO_ORDERS = """
Store 1 | Store 2 | Store 3
c1 | c2 | c3
12 Main Street | 480 Elm Road | 77 High Street
1-0 | 2-1 | 0-3
1-001 | 1-002 | 1-003
1-5 | 3-8 | 9-12
Under $5 | €5 - €9 | $10 or more
under 5 kg | 5-9 lb | 10 kg or more
10+ | 10 or more | 5-9
1 - Poor | 1 - Bad | 2 - Good
5 kg | 7 lb | 9 oz
I | V | X
Under 5 | 5-9 | heron
"""


def cases(text):
    return [tuple(line.split(" | ")) for line in text.strip().splitlines()]


@pytest.mark.parametrize("order", cases(ORDERS), ids=" < ".join)
def test_levels_that_carry_their_order(order):
    assert known_order(sorted(order)) == known_order(order[::-1]) == order


@pytest.mark.parametrize("levels", cases(NO_ORDERS), ids=", ".join)
def test_numbers_in_names_make_no_order(levels):
    assert known_order(levels) is None


@pytest.mark.parametrize(
    "order",
    [
        ("<1", "1", "2", "3", "4", "5 or more"),
        ("1 - Poor", "2", "3", "4", "5 - Superb"),
        ("1 Weak", "2 Sound"),
        ("Less than 1 year", "1 year", "2 years", "3 years", "More than 3 years"),
        ("Grade C", "Grade B - fair", "Grade B+", "Grade A (best)"),
        ("1-3", "4-6", "10-12"),
        ("F", "D-", "C", "B−", "B+", "A", "A+", "A*"),
    ],
    ids=" < ".join,
)
def test_a_scale_is_a_column_of_levels_even_if_most_are_numbers(order):
    assert proposed_order(column_of(*order[::-1], order[1], order[1])) == order


def test_a_band_is_one_level_whatever_its_dash():
    column = column_of("5-9", "1–4", "5–9", "5-9", "10+")
    assert proposed_order(column) == ("1–4", "5-9", "10+")
    assert level_indices(column, ("1-4", "5—9", "10+")).tolist() == [1, 0, 1, 1, 2]
    assert level_indices(column, ("1-4", "5–9", "5-9", "10+")).tolist() == [2, 0, 1, 2, 3]


def test_plain_letters_have_an_order_only_as_grades():
    table = read("site,Exam grade\nB,B\nA,A\nC,C\n")
    assert [proposed_order(column) for column in table.columns] == [None, ("C", "B", "A")]


@pytest.mark.parametrize(
    ("cells", "values", "unit"),
    [
        (["1.2M", "3k", "2bn", "950", "1.1K"], [1.2e6, 3000, 2e9, 950, 1100], ""),
        (["$1.5m", "-$2b", "($3mm)", "$1.2T"], [1.5e6, -2e9, -3e6, 1.2e12], "$"),
        (["1,2 Mio. €", "900 Tsd. €", "2,5 Mrd €"], [1.2e6, 9e5, 2.5e9], "€"),
        (["1.2M€", "900K€", "12 €"], [1.2e6, 9e5, 12], "€"),
        (["1.5 million", "20 thousand", "2 Billion"], [1.5e6, 2e4, 2e9], ""),
        (["USD 5k", "7k USD"], [5000, 7000], "USD"),
        (["750 kEUR", "2 MEUR"], [7.5e5, 2e6], "EUR"),
        (["1:30 h", "4:30 min", "7:30.0"], [1.5, 0.075, 0.125], "h"),
        (["1.2m", "900k"], [1.2e6, 9e5], ""),
        (["1.8 m", "1.6 m"], [1.8, 1.6], "m"),
        (["5:30", "10:15", "0:45", "100:00"], [5.5, 10.25, 0.75, 100], "h"),
        (["1:30:00", "45:00", "1 day, 2:00:00"], [1.5, 0.75, 26], "h"),
        (["12:30 AM", "9:00 am", "1:30 PM"], [0.5, 9, 13.5], "h"),
        (["1h 30m", "45m", "2h", "1h15", "3 hrs 30 mins"], [1.5, 0.75, 2, 1.25, 3.5], "h"),
        (["90 min", "30 minutes", "2 hours", "30 s", "5 min"], [90, 30, 120, 0.5, 5], "min"),
        (["18 months", "2 years", "1 yr 3 mo", "4 years"], [1.5, 2, 1.25, 4], "years"),
        (["3M", "6M", "1Y", "12M"], [3, 6, 12, 12], "months"),
        (["3 days", "2 weeks", "1 day", "36 h", "5 days"], [3, 14, 1, 1.5, 5], "days"),
        (["PT1H30M", "PT2H", "PT45M", "P1DT1H"], [1.5, 2, 0.75, 25], "h"),
    ],
)
def test_amounts_and_spans_of_time_are_numbers(cells, values, unit):
    kind, column = parsers.numbers(*cells)
    assert (kind, column.faults, column.unit) == (Kind.NUMBER, None, unit)
    assert column.values.tolist() == values


def test_open_ends_among_many_numbers_keep_their_place():
    cells = ["<0.5", "0.5", *map(str, range(1, 40)), "40+", "over 40"]
    table = read("x,y\n" + "".join(f"{cell},1\n" for cell in cells))
    assert table["x"].kind is Kind.NUMBER
    assert (np.diff(table["x"].values) > 0).all()
    assert "`<0.5`, `40+`, `over 40`" in table.notices[0]


def test_periods_are_their_first_days():
    spellings = {
        "2024-04-01": "2024Q2|2024-Q2|2024 q2|Q2 2024|Q2-2024|Q2/2024|Q2'24|Q2-24|2Q24|2Q 2024|"
        "24Q2|FY24 Q2|Q2 FY2024|2nd quarter 2024|Quarter 2, 2024|Qtr 2 2024|T2 2024|2024M04|"
        "2024-W14|2. Quartal 2024",
        "2023-07-01": "H2 2023|2023H2|2H2023",
        "2023-10-01": "Q4 2023",
    }
    days = {cell: day for day, cells in spellings.items() for cell in cells.split("|")}
    column = column_of(*days)
    assert column.faults is None
    assert dict(zip(days, map(date_text, column.values), strict=True)) == days


@pytest.mark.parametrize(
    "cells", [["1,3", "2", "1,2,4", "3"], ["1;3", "2", "2", "4"], ["1, 3", "2", "2", "10, 12"]]
)
def test_several_choices_are_categories(cells):
    table = read("x,y\n" + "".join(f'"{cell}",1\n' for cell in cells))
    assert table["x"].levels == tuple(dict.fromkeys(cells))
    assert proposed_order(table["x"]) is None
    assert "several choices" in table.notices[0]


def test_the_other_columns_or_the_flag_say_whether_a_pair_is_a_decimal():
    text = 'x,y\n"1,3",0.5\n2,1.5\n"2,4",2.5\n'
    assert read(text)["x"].levels == ("1,3", "2", "2,4")
    assert read(text, decimal=",")["x"].values.tolist() == [1.3, 2, 2.4]
    assert read("x;y\n1,3;0,5\n2;1,5\n2,4;2,5\n")["x"].values.tolist() == [1.3, 2, 2.4]
