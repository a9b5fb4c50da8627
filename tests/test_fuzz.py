"""Any input gives a result or an InputError. `benchmarks/parsing.py` shows the time it takes."""

import os
import re
from itertools import chain, islice
from random import Random

import numpy as np
import pytest

from lm3l import InputError
from lm3l.playground.links import read_scene, write_scene
from lm3l.study.writing import MANIFEST
from tests import parsers

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "1"))  # More, to search further than CI does.
pytestmark = pytest.mark.parametrize("seed", range(ROUNDS))


def texts(random, pieces, count, longest=7):
    return ["".join(random.choices(pieces, k=random.randint(1, longest))) for _ in range(count)]


def mutated(random, text, pieces):
    parts = re.findall(r"\w+|\W", text)
    for _ in range(random.randint(1, 3)):
        at = random.randrange(len(parts))
        parts[at : at + random.randint(0, 2)] = random.choices(pieces, k=random.randint(0, 2)) or [
            ""
        ]
    return "".join(parts)


def accepted(parse, inputs):
    """The results of those that are not refused."""
    for text in inputs:
        try:
            result = parse(text)
        except InputError:
            continue
        yield result


def assert_every_cell_is_a_value_a_gap_or_a_fault(column):
    assert not np.isinf(column.values).any()
    if column.faults:
        assert np.isnan(column.values[column.text.index.get_indexer(column.faults.lines)]).all()
    assert column.gaps >= 0


def test_numbers(seed):
    random = Random(seed)
    usual = ["$1,234.5", "1.2M", "1h 30m", "5:50:10", "PT1H30M", "under 5 years", "(3 %)"]
    for count in (2, 300):
        cells = texts(random, parsers.NUMBERS, count)
        cells += [mutated(random, random.choice(usual), parsers.NUMBERS) for _ in range(count)]
        assert_every_cell_is_a_value_a_gap_or_a_fault(parsers.numbers(*cells)[1])


def test_dates(seed):
    random = Random(seed)
    usual = ["2024-01-05T10:30:00+01:00", "5/1/24 10:30 pm", "Mon 5 Jan 24", "Q1 2024", "2024-W05"]
    for count in (2, 300):
        cells = [mutated(random, random.choice(usual), parsers.DATES) for _ in range(count)]
        assert_every_cell_is_a_value_a_gap_or_a_fault(parsers.dates(*cells))


def test_bands_are_ordered_alike_however_they_are_listed(seed):
    random = Random(seed)
    scales = [
        ["Under $5k", "$5k - $9.5k", "$10k+"],
        ["1 - Poor", "2", "3 - Ace"],
        ["A-", "BB", "C"],
    ]
    for _ in range(500):
        first, *others = random.choice(scales)
        levels = list({mutated(random, first, parsers.BANDS): 0} | dict.fromkeys(others))
        order = parsers.bands(*levels)
        assert order == parsers.bands(*levels[::-1])
        assert order is None or sorted(order) == sorted(levels)


@pytest.mark.parametrize(
    ("parse", "usual", "pieces"),
    [
        (parsers.headers, "# c\na,B,,d\n,x,y,\nu,1,2,low\nv,3,4,high\n", parsers.HEADERS),
        (parsers.arff, "@attribute a {x,'y'}\n@attribute d date yy\n@data\n1,x,24", parsers.ARFF),
        (parsers.records, '[{"c":1},{"c":{"d":"e"}}]}', parsers.JSON),
    ],
    ids=["headers", "ARFF", "JSON"],
)
def test_files(seed, parse, usual, pieces):
    random = Random(seed)
    assert len(parse(usual)) > 0
    mutants = (mutated(random, usual, pieces) for _ in range(1_000))
    tables = list(islice(accepted(parse, chain(texts(random, pieces, 4, 20), mutants)), 8))
    assert len(tables) == 8
    for table in tables:
        assert len(table) > 0
        assert len(set(table.names)) == len(table.names) > 0
        for column in table.columns:
            assert_every_cell_is_a_value_a_gap_or_a_fault(column)


def test_a_link_gives_a_scene_whose_own_link_is_stable(seed):
    for text in texts(Random(seed), parsers.LINKS, 200, 3):
        written = parsers.link(text)
        assert write_scene(read_scene(written)) == written


def test_a_manifest_opens_or_is_refused(seed):
    random, usual = Random(seed), parsers.study_members()[MANIFEST].decode()
    assert parsers.manifest(usual).dataset.class_names == ("low", "high")
    words = [
        found.span() for found in re.finditer(r'"[^"\n]*"(?!:)|\b(?:\d+|null|true|false)', usual)
    ]
    values = ["null", "-1", "0", "9" * 30, "1e999", "true", '""', '"x"', '"grade"', "[]", "{}", "["]
    mutants = [
        usual[:start] + random.choice(values) + usual[end:]
        for start, end in random.choices(words, k=60)
    ]
    studies = list(accepted(parsers.manifest, mutants))
    assert 0 < len(studies) < len(mutants)
    assert all(len(study.dataset) >= 2 for study in studies)
