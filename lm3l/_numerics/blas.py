"""One BLAS thread for the length of a fit.

The solvers alternate small products in NumPy's BLAS and in SciPy's. Each library's idle
threads spin against the other's, which makes a fit many times slower on a busy machine.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock

import scipy.linalg  # noqa: F401  The controller sees only the libraries already loaded.
from threadpoolctl import ThreadpoolController

_BLAS = ThreadpoolController().select(user_api="blas")
# The limit holds for the whole process, so the first fit sets it and the last one lifts it.
_lock, _limit, _fits = Lock(), ExitStack(), 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    global _fits
    with _lock:
        if _fits == 0:
            _limit.enter_context(_BLAS.limit(limits=1))
        _fits += 1
    try:
        yield
    finally:
        with _lock:
            _fits -= 1
            if _fits == 0:
                _limit.close()
