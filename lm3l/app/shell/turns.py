"""Who goes first. Background work pauses while anyone waits for a page or a quick answer."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_SHORTEST_TURN, _LONGEST_PAUSE = 0.03, 0.5  # So background work slows, and never stops.


class Turns:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._urgent = 0
        self._own = threading.local()

    def count(self, more: int) -> None:
        """For urgent work that has come, or with -1, gone."""
        with self._changed:
            self._urgent += more
            if self._urgent == 0:
                self._changed.notify_all()

    @contextmanager
    def urgent(self, is_urgent: bool = True) -> Iterator[None]:
        """For this thread. With False it stands back, as a page must while it waits for a job."""
        earlier = getattr(self._own, "is_urgent", False)
        self._own.is_urgent = is_urgent
        self.count(is_urgent - earlier)
        try:
            yield
        finally:
            self._own.is_urgent = earlier
            self.count(earlier - is_urgent)

    def give_way(self) -> None:
        if self._urgent and time.monotonic() - getattr(self._own, "resumed", 0) > _SHORTEST_TURN:
            with self._changed:
                self._changed.wait_for(lambda: self._urgent == 0, _LONGEST_PAUSE)
            self._own.resumed = time.monotonic()


TURNS = Turns()
