"""Compiling inner loops with numba, and caching them on disk."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, TypeVar, cast

from numba import njit
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Serial and free of the GIL: numba's own thread pool aborts the process when two
# threads enter it at once, as two visitors of the dashboard would.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
_INSTALLED_IN = Path(__file__).parents[2]


def kernel(function: Function) -> Function:
    """Compile a loop that Python calls, and cache it on disk."""
    # numba files a kernel under this name, and by itself misses an edit to a file that it imports.
    function.__qualname__ += f"_{sources_digest(function.__module__)}"
    compiled = njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # No folder is writable, so it is compiled in each process.
        compiled._cache = _MendingCache(function)
    return cast(Function, compiled)


def subroutine(function: Function) -> Function:
    """Compile a piece of a kernel into the kernel itself."""
    return cast(Function, njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


def hot_subroutine(function: Function) -> Function:
    """Compile a subroutine that makes no array, and so need not count references."""
    options = {"forceinline": True, "no_cpython_wrapper": True, "_nrt": False, **_OPTIONS}
    return cast(Function, njit(**options)(function))


@cache
def sources_digest(module: str, root: Path = _INSTALLED_IN) -> str:
    """Hash a module that holds compiled code, with all such modules that it imports."""
    path = root.joinpath(*module.split(".")).with_suffix(".py")
    source = path.read_text("utf-8") if path.is_file() else ""
    if not re.search(r"from numba|numerics\.compiled", source):
        return ""
    imported = re.findall(r"^from (lm3l\S*) import", source, re.MULTILINE)
    parts = [source, *(sources_digest(name, root) for name in imported)]
    return hashlib.sha256("".join(parts).encode()).hexdigest()[:12]


class _MendingCache(FunctionCache):
    """numba's cache, except that a file cut short by a power failure is compiled anew."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except (EOFError, UnpicklingError):
            self.flush()
            return None
