"""Reading a user's own grid, and what a sweep found."""

import re
from dataclasses import replace

import pandas as pd

from lm3l.core.errors import InputError
from lm3l.core.parameters import Number
from lm3l.core.text import quoted
from lm3l.evaluation.comparison import EUCLIDEAN, LEARNED
from lm3l.evaluation.sweeps import MOST_VALUES, Sweep
from lm3l.learners.settings import SETTINGS
from lm3l.present.wording import percent


def parse_grid(field: str, text: str) -> tuple[float, ...]:
    about = SETTINGS[field]
    assert isinstance(about.allowed, Number)
    allowed = replace(about.allowed, high=min(about.allowed.high, about.most_on_a_page))
    for piece in re.findall(r"[^\s;]+", text):
        _refuse_if_ambiguous(piece.strip(","), allowed)
    values: set[float] = set()
    for word in re.findall(r"[^\s,;]+", text):
        value = float(pd.to_numeric(word, errors="coerce"))
        value = int(value) if allowed.whole and value.is_integer() else value
        if re.match(r"0\d", word):
            raise InputError(f"{quoted(word)} looks like part of a number; write 1000 with no gap.")
        if value not in allowed:
            raise InputError(f"{quoted(word)} is not {allowed}.")
        values.add(value)
    if not 1 <= len(values) <= MOST_VALUES:
        raise InputError(f"Give from 1 to {MOST_VALUES} values, with commas between them.")
    return tuple(sorted(values))


def _refuse_if_ambiguous(piece: str, allowed: Number) -> None:
    is_grouped = re.fullmatch(r"[1-9]\d{0,2},\d{3}", piece)
    is_decimal = re.fullmatch(r"\d+,\d+|(.*,)?0,\d.*", piece) and not allowed.whole
    if is_decimal or (is_grouped and int(piece.replace(",", "")) in allowed):
        raise InputError(
            f"{quoted(piece)} may be one value or several; write one like 1000 or 1.5, or put a "
            "space after each comma."
        )


def grid_text(grid: tuple[float, ...]) -> str:
    return ", ".join(f"{value:.15g}" for value in grid)


def point_name(sweep: Sweep, point: pd.Series) -> str:
    return ", ".join(
        f"{SETTINGS[field].label.split()[-1]} = {point[field]:g}" for field in sweep.grids
    )


def learned_points(summary: pd.DataFrame) -> pd.DataFrame:
    """List a sweep's points, the lowest error first."""
    return summary[summary["distance"] == LEARNED].sort_values("mae", kind="stable")


def kept_text(point: pd.Series) -> str:
    spread = point["kept_share_spread"]
    return percent(point["kept_share"]) + ("" if pd.isna(spread) else f" ± {spread:.0%}")


def sweep_conclusion(sweep: Sweep, summary: pd.DataFrame) -> tuple[str, str]:
    points = learned_points(summary)
    best = points.iloc[0]
    headline = f"The lowest error, {best['mae']:.3f}, is at {point_name(sweep, best)}."
    sentences = [
        f"The Euclidean distance gives {mae:.3f}."
        for mae in summary.loc[summary["distance"] == EUCLIDEAN, "mae"]
    ]
    if pd.notna(best["kept_share"]):
        least, most = (percent(share) for share in points["kept_share"].agg(["min", "max"]))
        others = f" Over all the points, that runs from {least} to {most}." if least != most else ""
        sentences.append(
            f"As a mean over the folds, that point keeps {kept_text(best)} of the consistent "
            f"pairs.{others} A fit on all the rows can keep more or fewer."
        )
    if len(points) > 1:
        sentences.append(
            "The errors differ less between the points than between the folds."
            if points["mae"].iloc[-1] - best["mae"] < best["mae_spread"]
            else "The best of many tries looks a little better than it will be on new rows."
        )
    return headline, " ".join(sentences)
