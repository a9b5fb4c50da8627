"""What makes a lesson."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from lm3l.playground.outcomes import Outcome
from lm3l.playground.pictures import Picture
from lm3l.playground.plane import Look
from lm3l.playground.points import Points
from lm3l.playground.scene import Scene


@dataclass(frozen=True)
class Lesson:
    title: str
    prose: str
    task: str
    formulas: tuple[str, ...]  # LaTeX, short enough for a phone.
    symbols: str
    controls: list[list[str]]  # In rows, by the names in `ui/playground/controls.py`.
    work_out: Callable[[Points, Scene], Outcome]
    draw: Callable[[Any, Look], Picture]  # From what `work_out` gave.
    seconds: Callable[[Points, Scene], float] = lambda points, scene: 0.0
    is_animated: bool = False  # One figure, which holds the counts and the buttons as well.

    @property
    def is_clickable(self) -> bool:
        return any(name in ("point", "anchor") for row in self.controls for name in row)
