"""Sharing a compiled loop among the cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import joblib

Piece = TypeVar("Piece")
Result = TypeVar("Result")

MOST_CORES = 8
_SPARE_HANDS = ThreadPoolExecutor(MOST_CORES - 1, thread_name_prefix="lm3l-core")
# joblib heeds affinity, container quotas and the LOKY_MAX_CPU_COUNT variable.
_machine_cores = cache(joblib.cpu_count)


def core_count() -> int:
    return min(int(_machine_cores()), MOST_CORES)


def on_all_cores(work: Callable[[Piece], Result], pieces: Sequence[Piece]) -> list[Result]:
    """`work` on each piece. It should release the GIL, and must not report progress.

    The caller does any piece that no other thread has begun, so a busy pool holds up nobody.
    """
    if core_count() == 1 or len(pieces) == 1:
        return [work(piece) for piece in pieces]
    handed_out = [_SPARE_HANDS.submit(work, piece) for piece in pieces[1:]]
    first = [work(piece) for piece in pieces[:1]]
    taken_back = {
        place: work(pieces[place]) for place, task in enumerate(handed_out, 1) if task.cancel()
    }
    return first + [
        taken_back[place] if place in taken_back else task.result()
        for place, task in enumerate(handed_out, 1)
    ]
