"""Compiling inner loops with numba, and caching them on disk."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, TypeVar, cast

from numba import types
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher

Function = TypeVar("Function", bound=Callable[..., Any])

# Serial and free of the GIL: numba's own thread pool aborts the process when two
# threads enter it at once, as two visitors of the dashboard would.
_OPTIONS = {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_INSTALLED_IN = Path(__file__).parents[2]


def kernel(function: Function, **options: bool) -> Function:
    """Compile a loop that Python calls, and cache it on disk. Other kernels may call it too."""
    # numba files a kernel under this name, and by itself misses an edit to a file that it imports.
    function.__qualname__ += f"_{sources_digest(function.__module__)}"
    compiled = _Kernel(function, targetoptions=_OPTIONS | options)
    with suppress(RuntimeError):  # No folder is writable, so it is compiled in each process.
        compiled._cache = _MendingCache(function)
    return cast(Function, compiled)


def hot_kernel(function: Function) -> Function:
    """Compile a kernel that makes no array. It counts no references, and so compiles sooner."""
    return kernel(function, _nrt=False)


def subroutine(function: Function) -> Function:
    """Compile a piece of a kernel into the kernel itself."""
    return cast(Function, _Subroutine(function, forceinline=True))


def hot_subroutine(function: Function) -> Function:
    """Compile a subroutine that makes no array, and so need not count references."""
    return cast(Function, _Subroutine(function, forceinline=True, _nrt=False))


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


class _Kernel(CPUDispatcher):
    """A function that compiled callers see as a subroutine, so it is not finished twice."""

    @cached_property
    def _as_subroutine(self) -> "_Subroutine":
        return _Subroutine(self.py_func)

    @property
    def _numba_type_(self) -> Any:
        return self._as_subroutine._numba_type_


class _Subroutine(CPUDispatcher):
    """A function that only compiled code calls."""

    def __init__(self, function: Callable[..., Any], **options: bool) -> None:
        every = _OPTIONS | options | {"no_cpython_wrapper": True}
        super().__init__(function, targetoptions=every, pipeline_class=_UnfinishedCompiler)

    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Compile once for each type, and not again for each constant such as 0 or True."""
        return super().get_call_template(tuple(map(types.unliteral, args)), kws)


class _UnfinishedCompiler(Compiler):
    def compile_extra(self, func: Any) -> Any:
        self.state.library = _UnfinishedLibrary(self.state.targetctx.codegen(), func.__qualname__)
        return super().compile_extra(func)


class _UnfinishedLibrary(JITCodeLibrary):
    """LLVM code that is left for the calling kernel to optimise and to turn into machine code.

    numba would do both for each function, and then again in each caller up the chain.
    """

    def _optimize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # Takes the copy that callers get.
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"


class _MendingCache(FunctionCache):
    """numba's cache, except that a file cut short by a power failure is compiled anew."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except (EOFError, UnpicklingError):
            self.flush()
            return None
