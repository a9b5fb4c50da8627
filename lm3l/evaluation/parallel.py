"""Running independent tasks through joblib, on threads or on a Dask cluster."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import copy_context
from functools import partial
from typing import TypeVar

from joblib import Parallel, delayed, parallel_config

from lm3l.core.errors import InputError
from lm3l.core.estimators import load_estimators
from lm3l.core.progress import report, watching
from lm3l.core.text import quoted
from lm3l.numerics.cores import core_count

Result = TypeVar("Result")

_CONNECT_SECONDS = 3


def run_tasks(
    tasks: Sequence[Callable[[], Result]], scheduler: str | None = None
) -> Iterator[tuple[int, Result]]:
    """Yield (place in `tasks`, result) as each finishes. For Dask, tasks must pickle."""
    load_estimators()
    done = [0.0] * len(tasks)
    callers_context = copy_context()

    def hear(place: int, label: str, fraction: float) -> None:
        done[place] = fraction
        callers_context.copy().run(report, sum(done) / len(done))

    def on_a_thread(place: int, task: Callable[[], Result]) -> tuple[int, Result]:
        with watching(partial(hear, place)):
            return place, task()

    runner = _on_a_worker if scheduler else on_a_thread
    with _cluster(scheduler) if scheduler else parallel_config("threading", n_jobs=core_count()):
        calls = (delayed(runner)(place, task) for place, task in enumerate(tasks))
        for place, result in Parallel(return_as="generator_unordered", batch_size=1)(calls):
            yield place, result
            hear(place, "", 1.0)


def _on_a_worker(place: int, task: Callable[[], Result]) -> tuple[int, Result]:
    return place, task()


@contextmanager
def _cluster(address: str) -> Iterator[None]:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError(
            'A scheduler needs Dask; install it with pip install ".[distributed]".'
        ) from error
    logging.getLogger("distributed").setLevel(logging.ERROR)
    try:
        client = Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {quoted(address)}; check the address, or leave it out "
            "to use this machine.",
            "--scheduler",
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except TimeoutError as error:
            raise InputError(
                f"The scheduler at {quoted(address)} has no workers; start one."
            ) from error
        with parallel_config("dask", n_jobs=-1):
            yield
