"""Progress and cancellation for long work.

The listener lives in a context variable, so it reaches loops deep inside
scikit-learn estimators without an argument on every call. It stops the work by
raising `Cancelled`.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
Listener = Callable[[str, float], None]


class Cancelled(Exception):
    """The work was stopped on request."""


@dataclass(frozen=True)
class _Span:
    listener: Listener
    label: str = ""
    start: float = 0.0
    width: float = 1.0


_UNWATCHED = _Span(lambda label, fraction: None)
_current: ContextVar[_Span] = ContextVar("progress", default=_UNWATCHED)


@contextmanager
def _entered(span: _Span) -> Iterator[None]:
    token = _current.set(span)
    try:
        report(0.0)
        yield
    finally:
        _current.reset(token)


@contextmanager
def watching(listener: Listener) -> Iterator[None]:
    """Send (label, fraction done) to `listener` for the work inside the block."""
    with _entered(_Span(listener)):
        yield


@contextmanager
def stage(start: float, end: float, label: str = "") -> Iterator[None]:
    """Give the block the stretch from `start` to `end` of the enclosing work."""
    outer = _current.get()
    labels = ": ".join(filter(None, (outer.label, label)))
    offset = outer.start + start * outer.width
    with _entered(_Span(outer.listener, labels, offset, (end - start) * outer.width)):
        yield


def phase(label: str) -> AbstractContextManager[None]:
    """Name the work inside the block, and start its progress from nothing."""
    return stage(0, 1, label)


def quietly() -> AbstractContextManager[None]:
    """Let the work inside the block be stopped, without moving the progress."""
    return stage(0, 0)


def report(fraction: float) -> None:
    """Tell the listener how far the work has come, which is also its chance to stop it."""
    span = _current.get()
    span.listener(span.label, span.start + fraction * span.width)


def in_steps(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Do `work` on each item in turn, with an equal stretch of the progress for each."""
    results = []
    for done, item in enumerate(items):
        with stage(done / len(items), (done + 1) / len(items)):
            results.append(work(item))
    return results


def chunks(total: int, size: int) -> Iterator[slice]:
    """Cut range(total) into slices, reporting after each."""
    for start in range(0, total, size):
        stop = min(start + size, total)
        yield slice(start, stop)
        report(stop / total)
