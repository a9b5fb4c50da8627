"""The one way that inner loops are compiled."""

import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])

# Serial and free of the GIL: numba's own thread pool aborts the process when two
# threads enter it at once, as two visitors of the dashboard would.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy"}


def sources_digest(package: Path) -> str:
    """Of every file that holds compiled code."""
    sources = (path.read_bytes() for path in sorted(package.rglob("*.py")))
    compiled = (text for text in sources if re.search(rb"from numba|numerics\.compiled", text))
    return hashlib.sha256(b"".join(compiled)).hexdigest()[:12]


_SOURCES = sources_digest(Path(__file__).parents[1])


def kernel(function: Function) -> Function:
    """Compile a loop that Python calls."""
    # numba files a kernel under this name, and by itself misses an edit to another file.
    function.__qualname__ += f"_{_SOURCES}"
    try:
        return cast(Function, njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # No folder is writable, so compile once a process.
        return cast(Function, njit(**_OPTIONS)(function))


def subroutine(function: Function) -> Function:
    """Compile a piece of a kernel into the kernel itself."""
    return cast(Function, njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


def hot_subroutine(function: Function) -> Function:
    """A subroutine that makes no array, and so can skip counting references to its arguments."""
    options = {"forceinline": True, "no_cpython_wrapper": True, "_nrt": False, **_OPTIONS}
    return cast(Function, njit(**options)(function))
