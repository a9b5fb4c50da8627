"""The one way that inner loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])

# Serial and free of the GIL: numba's own thread pool aborts the process when two
# threads enter it at once, as two visitors of the dashboard would.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile a loop that Python calls."""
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
