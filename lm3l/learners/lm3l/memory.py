"""The parts of recent fits that the next may share: one control rarely changes them all."""

import hashlib
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Lock
from typing import Any, TypeVar

import numpy as np

Part = TypeVar("Part")

MOST_BYTES = 128 * 2**20
_BYTES_OF_AN_OBJECT = 5_000  # Generous, which also bounds how many small parts are held.

_parts: OrderedDict[bytes, tuple[Any, int]] = OrderedDict()  # With their sizes, the stalest first.
_lock = Lock()
_is_remembering = ContextVar("remembering", default=False)


@contextmanager
def remembering() -> Iterator[None]:
    """For the dashboard and the commands. A fit in a user's program leaves nothing behind."""
    token = _is_remembering.set(True)
    try:
        yield
    finally:
        _is_remembering.reset(token)


def remembered(work: Callable[[], Part], *inputs: Any) -> Part:
    """`work()`, which must depend on the inputs alone. Threads share it, so none may change it."""
    if not _is_remembering.get():
        return work()
    key = _digest(work.__qualname__, *inputs)
    with _lock:
        if key in _parts:
            _parts.move_to_end(key)
            known: Part = _parts[key][0]
            return known
    part = work()
    if (size := _bytes_in(part)) <= MOST_BYTES // 2:
        with _lock:
            _parts[key] = part, size
            while sum(size for _, size in _parts.values()) > MOST_BYTES:
                _parts.popitem(last=False)
    return part


def _digest(*inputs: Any) -> bytes:
    digest = hashlib.sha256()
    for item in inputs:
        if isinstance(item, np.ndarray):
            digest.update(repr((item.dtype, item.shape, item.flags.f_contiguous)).encode())
            digest.update(np.ascontiguousarray(item.T if item.flags.f_contiguous else item).data)
        else:
            digest.update(repr([item]).encode())
    return digest.digest()


def _bytes_in(part: Any) -> int:
    inside = sum(map(_bytes_in, part)) if isinstance(part, tuple) else getattr(part, "nbytes", 0)
    return _BYTES_OF_AN_OBJECT + int(inside)
