"""All that decides what the Playground shows."""

from dataclasses import dataclass, replace
from typing import Any

from lm3l.learners.settings import Settings
from lm3l.playground.presets import PRESETS

OWN_TABLE = "table"
MOST_POINTS = 200
EPOCHS = 60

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
    file: str | None = None  # The start of an uploaded table's digest.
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
        return Settings(self.eta0, self.margin, n_neighbors=self.k, epochs=EPOCHS, seed=self.seed)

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
