"""Loading estimators on first use, as scikit-learn and numba take seconds to import."""

from functools import cache
from importlib import import_module
from pkgutil import resolve_name
from threading import Lock
from typing import Any

_ENGINES = ("lm3l.learners.lm3l.estimator", "lm3l.order.bitsets", "lm3l.order.antichain")
_loading = Lock()


def build_estimator(path: str, **offered: Any) -> Any:
    """Make the estimator at "module:Class", with those of the `offered` parameters that it has."""
    estimator = resolve_name(path)()
    known = estimator.get_params()
    return estimator.set_params(**{name: offered[name] for name in offered if name in known})


def load_engines() -> None:
    """Import LM3L and the counting kernels, which any thread may come to need."""
    with _loading:
        for name in _ENGINES:
            import_module(name)


@cache
def load_estimators() -> None:
    """Import every estimator and engine, once.

    Call this before unlike work on several threads: two that enter one package by different
    modules can deadlock. The folds of one model import in the same order, and are safe.
    """
    load_engines()
    with _loading:
        package = import_module("lm3l")
        for name in package.__all__:
            getattr(package, name)
        import_module("sklearn.ensemble")  # Validation first uses it on threads.
