"""Levels that carry their place on a scale: "1 - Poor", "Poor (1)", "Stage II", "3rd"."""

import re
from collections.abc import Sequence

from lm3l.io.numbers import plain_marks
from lm3l.io.table import folded
from lm3l.io.units import seconds_in, unit_key

_LONGEST = 200
_WIDEST_SCALE = 10  # Or three steps to a level. House numbers lie further apart.
_PLACE = r"(?P<place>[-+]?\d{1,3})"
_LABEL = r"(?P<label>[^\W\d_].*)"
_BARE = re.compile(_PLACE)
_FORMS = (
    re.compile(rf"[(\[]?{_PLACE} ?[-.:=)\]_|/]{{1,2}} ?(?P<label>[^\d ].*)"),
    re.compile(rf"{_PLACE}(?: \(?|\()(?P<label>[^\W\d_]{{2}}.*)"),
    re.compile(rf"{_LABEL}[(\[]{_PLACE}[)\]]"),
    re.compile(rf"{_LABEL}(?: - |-| ?[:=] ?){_PLACE}"),
    re.compile(rf"{_LABEL} {_PLACE}"),
)
_STEPS = (
    "level|grade|stage|tier|band|class|step|phase|rank|priority|severity|degree|wave|round|"
    "year|quarter|month|week|day|decile|quintile|quartile|fy|q"
)
_ROMAN = ["i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x", "xi", "xii"]
_ORDINALS = [
    "first",
    "second",
    "third",
    "fourth",
    "fifth",
    "sixth",
    "seventh",
    "eighth",
    "ninth",
    "tenth",
]
_NAMED_PLACES = {name: at for names in (_ROMAN, _ORDINALS) for at, name in enumerate(names, 1)}
_OUT_OF = re.compile(r"(\d{1,3}) ?(?:/|of|out of) ?(\d{1,3})")
_SEASON = re.compile(r"(?:fy ?)?((?:19|20)\d\d)[-/](?:19|20)?(\d\d)")
_STEP = re.compile(
    rf"(?P<stem>(?:{_STEPS})[ _]?)?(?P<place>\d{{1,4}}|{'|'.join(_NAMED_PLACES)})"
    rf"(?P<ending>st|nd|rd|th)?(?P<part>[a-c]?)(?P<noun> (?:{_STEPS}))?(?: ?[-:(].*)?"
)


def numbered_ranks(levels: Sequence[str]) -> list[tuple[int, str]] | None:
    """Each level's place, with the letter of a step such as "Stage IIb"."""
    if max(map(len, levels)) > _LONGEST:
        return None
    keys = [folded(plain_marks(level)) for level in levels]
    return _labelled(keys) or _steps(keys) or _seasons(keys) or _scores(keys)


def _scores(keys: list[str]) -> list[tuple[int, str]] | None:
    """Rows of stars, or marks out of one total, such as 3/5."""
    if all(re.fullmatch(r"[*★⭐]+☆*", key) for key in keys):
        return [(len(key.rstrip("☆")), "") for key in keys]
    found = [mark for key in keys if (mark := _OUT_OF.fullmatch(key))]
    is_scale = len(found) == len(keys) and len({mark[2] for mark in found}) == 1
    return [(int(mark[1]), "") for mark in found] if is_scale else None


def _seasons(keys: list[str]) -> list[tuple[int, str]] | None:
    """Years that straddle two, as 2023/24 does."""
    found = [season for key in keys if (season := _SEASON.fullmatch(key))]
    are_seasons = all((int(season[2]) - int(season[1])) % 100 == 1 for season in found)
    return [(int(s[1]), "") for s in found] if are_seasons and len(found) == len(keys) else None


def _labelled(keys: list[str]) -> list[tuple[int, str]] | None:
    """Often only the ends of a scale have a label."""
    for form in _FORMS:
        found = [m for key in keys if (m := form.fullmatch(key) or _BARE.fullmatch(key))]
        labels = [unit_key(m["label"].strip()) for m in found if m.re is form]
        if len(found) < len(keys) or not labels or len(set(labels)) < len(labels):
            continue  # "Store 1" and "Store 2" are names.
        places = [int(m["place"]) for m in found]
        is_close = max(places) - min(places) <= max(_WIDEST_SCALE, 3 * len(places))
        if form is _FORMS[1]:  # With a space alone, a label could be a unit.
            is_close &= min(map(len, labels)) > 2 or "ok" in labels
            is_close &= not seconds_in(labels) and (len(labels) > 1 or len(keys) > 3)
        if is_close or (form in (_FORMS[0], _FORMS[2]) and all(p % 5 == 0 for p in places)):
            return [(place, "") for place in places]
    return None


def _steps(keys: list[str]) -> list[tuple[int, str]] | None:
    found = [step for key in keys if (step := _STEP.fullmatch(key))]
    stems = {(step["stem"] or step["noun"] or "").strip(" _") for step in found}
    if len(found) < len(keys) or len(stems) > 1:
        return None
    # With no word to go by, "1a" is a code, and "I" and "V" are letters.
    is_spelled = all(step["ending"] or step["place"] in _NAMED_PLACES for step in found)
    is_plain = any(len(step["place"]) > 1 or step["ending"] for step in found)
    if stems == {""} and not (is_spelled and is_plain):
        return None
    return [(_NAMED_PLACES.get(s["place"]) or int(s["place"]), s["part"]) for s in found]
