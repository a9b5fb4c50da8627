"""All that decides what the Playground shows, and its spelling in a link."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from lm3l.classifiers.registry import CLASSIFIERS
from lm3l.data.samples import samples
from lm3l.fitting.training import Settings
from lm3l.playground.presets import PRESETS
from lm3l.playground.texts import LESSONS

OWN_TABLE = "table"
MOST_POINTS = 200
EPOCHS = 60
_LONGEST_NAME = 300

Edits = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Scene:
    """Each field is a parameter of the page's address, so its name and default are public.

    Points, classes and triplets are numbered from 1, as on the screen.
    """

    lesson: str = "pairs"
    data: str = "correlated"
    seed: int = 0
    size: int = 60
    classes: int = 3
    noise: int | None = None  # None leaves it to the preset.
    sample: str | None = None
    x: str | None = None
    y: str | None = None
    point: int | None = None
    relabel: Edits = ()  # (point, class)
    angle: int = 30
    s: float = 1.0
    b11: float = 0.0
    b12: float = 0.3
    b21: float = 0.3
    b22: float = 0.0
    k: int = 20
    margin: float = 0.05
    triplet: int = 1
    eta0: float = 0.0003
    classifier: str = "median"
    present: bool = False

    @property
    def settings(self) -> Settings:
        return Settings(self.eta0, self.margin, self.k, EPOCHS, self.seed)

    @property
    def noise_in_use(self) -> int:
        return PRESETS[self.data].noise if self.noise is None else self.noise

    def changed(self, **changes: Any) -> "Scene":
        """With these changes, and without the choices that they make meaningless."""
        stale: dict[str, Any] = {}
        if changes.keys() & {"data", "seed", "size", "classes", "noise", "sample"}:
            stale |= {"point": None, "relabel": (), "triplet": 1}
        if changes.keys() & {"point", "k", "x", "y"}:
            stale["triplet"] = 1
        if "data" in changes:
            stale["noise"] = None
        return replace(self, **(stale | changes))


RANGES: dict[str, tuple[Any, Any]] = {
    "seed": (0, 2**32 - 1),
    "size": (10, MOST_POINTS),
    "classes": (2, 7),
    "noise": (0, 50),
    "point": (1, MOST_POINTS),
    "angle": (0, 90),
    "s": (0.0, 2.0),
    **dict.fromkeys(("b11", "b12", "b21", "b22"), (0.0, 1.0)),
    "k": (2, 50),
    "margin": (0.0, 1.0),
    "triplet": (1, 50 * 49 // 2),
    "eta0": (1e-7, 10.0),
}
_ALWAYS_WRITTEN = ("lesson", "data", "seed")


def read_scene(query: Mapping[str, str]) -> Scene:
    """The scene of a link. Each value that makes no sense falls back to its default."""
    values = {f.name: _read(f.name, query[f.name]) for f in fields(Scene) if f.name in query}
    return Scene(**{name: value for name, value in values.items() if value is not None})


def write_scene(scene: Scene) -> dict[str, str]:
    return {
        field.name: _written(getattr(scene, field.name))
        for field in fields(Scene)
        if field.name in _ALWAYS_WRITTEN or getattr(scene, field.name) != field.default
    }


def _read(name: str, text: str) -> Any:
    words: dict[str, Collection[str]] = {
        "lesson": LESSONS,
        "data": (*PRESETS, OWN_TABLE),
        "sample": samples(),
        "classifier": CLASSIFIERS,
    }
    if name in words:
        return text if text in words[name] else None
    if name in RANGES:
        return _number(text, *RANGES[name])
    if name == "relabel":
        return _edits(text)
    if name == "present":
        return text.lower() in ("1", "true")
    return text if 0 < len(text) <= _LONGEST_NAME else None


def _number(text: str, low: float, high: float) -> float | None:
    try:
        value = type(low)(text)
    except ValueError:
        return None
    return value + 0 if low <= value <= high else None  # NaN fails both; adding 0 mends -0.0.


def _edits(text: str) -> Edits:
    found = (re.fullmatch(r"([1-9][0-9]{0,2})-([1-9][0-9]{0,2})", e) for e in text.split("_"))
    edits = {int(edit[1]): int(edit[2]) for edit in found if edit}
    return tuple(sorted(edit for edit in edits.items() if edit[0] <= MOST_POINTS))


def _written(value: object) -> str:
    if isinstance(value, tuple):
        return "_".join(f"{point}-{number}" for point, number in value)
    return str(int(value) if isinstance(value, bool) else value)
