"""How the parsers' time grows with their input, on the runs that make a regex backtrack."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from benchmarks.common import best_seconds, print_table
from lm3l import InputError
from lm3l.study.writing import MANIFEST
from tests import parsers

SHORT, LONG = 20_000, 160_000


def padded_manifest(run: str) -> object:
    usual = parsers.study_members()[MANIFEST].decode()
    return parsers.manifest(usual.replace('"cat"', f'"{run}"'))


def as_cell(parse: Callable[..., object], before: str) -> Callable[[str], object]:
    return lambda run: parse(f"{before}{run}!", "1")


PARSERS: dict[str, tuple[Callable[[str], object], list[str]]] = {
    "Numbers": (as_cell(parsers.numbers, "1"), parsers.NUMBERS),
    "Dates": (as_cell(parsers.dates, "1 Jan"), parsers.DATES),
    "Bands": (as_cell(parsers.bands, "1"), parsers.BANDS),
    "Headers": (lambda run: parsers.headers(f"{run}!\n1,2\n3,4\n"), parsers.HEADERS),
    "Rows": (lambda run: parsers.headers(f"a,b\n1,2\n{run}"), parsers.HEADERS),
    "ARFF attributes": (
        lambda run: parsers.arff(f"@attribute a {{{run}\n@data\n1,a"),
        parsers.ARFF,
    ),
    "ARFF rows": (lambda run: parsers.arff(f"@attribute a string\n@data\n1,{run}}}"), parsers.ARFF),
    "JSON": (parsers.records, parsers.JSON),
    "Links": (parsers.link, parsers.LINKS),
    "Manifest": (padded_manifest, parsers.JSON),
}


def seconds(parse: Callable[[str], object], piece: str, length: int, repeats: int = 1) -> float:
    def attempt(run: str) -> None:
        with suppress(InputError):
            parse(run)

    return best_seconds(partial(attempt, piece * (length // len(piece))), repeats)


def main() -> None:
    rows = []
    for name, (parse, pieces) in PARSERS.items():
        seconds(parse, "1", 1)
        slowest = max(dict.fromkeys(pieces), key=lambda piece: seconds(parse, piece, LONG))
        short, long = (seconds(parse, slowest, length, 3) for length in (SHORT, LONG))
        rows.append((name, f"`{slowest!r}`", short, long, f"{long / short:.1f}"))
    header = ["Parser", "Slowest run", f"{SHORT:,} characters, s", f"{LONG:,}, s", "Ratio"]
    print_table(header, rows)
    print(f"\nLinear growth is a ratio of at most {LONG // SHORT}.")
