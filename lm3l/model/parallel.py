"""Running independent tasks on threads or on a Dask cluster."""

import logging
import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextvars import copy_context
from functools import partial
from typing import Any, TypeVar

from joblib import Parallel, delayed

from lm3l._numerics.threads import core_count
from lm3l.core.errors import InputError
from lm3l.core.estimators import load_estimators
from lm3l.core.progress import report, watching
from lm3l.core.text import quoted

Result = TypeVar("Result")

_CONNECT_SECONDS, _POLL_SECONDS = 3, 0.05


class ClusterError(InputError):
    """The same work may well succeed later."""


def hosts_scheduler() -> str | None:
    """The Dask cluster that the host has named for big experiments."""
    return os.environ.get("LM3L_SCHEDULER", "").strip() or None


def run_tasks(
    tasks: Sequence[Callable[[], Result]], scheduler: str | None = None
) -> Iterator[tuple[int, Result]]:
    """Yield (place in `tasks`, result) as each finishes. For Dask, tasks must pickle."""
    load_estimators()
    return _on_a_cluster(tasks, scheduler) if scheduler else _on_threads(tasks)


def _on_threads(tasks: Sequence[Callable[[], Result]]) -> Iterator[tuple[int, Result]]:
    done = [0.0] * len(tasks)
    callers_context = copy_context()

    def hear(place: int, label: str, fraction: float) -> None:
        done[place] = fraction
        callers_context.copy().run(report, sum(done) / len(done))

    def watched(place: int, task: Callable[[], Result]) -> tuple[int, Result]:
        with watching(partial(hear, place)):
            return place, task()

    threads = Parallel(core_count(), "threading", return_as="generator_unordered", batch_size=1)
    for place, result in threads(delayed(watched)(place, task) for place, task in enumerate(tasks)):
        yield place, result
        hear(place, "", 1.0)


def _on_a_cluster(
    tasks: Sequence[Callable[[], Result]], address: str
) -> Iterator[tuple[int, Result]]:
    """Each task carries its own data, so the scheduler can hand a lost worker's to another."""
    with _connect(address) as client:
        from distributed import KilledWorker

        left = {client.submit(task, pure=False): place for place, task in enumerate(tasks)}
        while left:
            report(1 - len(left) / len(tasks))
            finished = [future for future in left if future.done()]
            for future in finished:
                try:
                    result = future.result(_CONNECT_SECONDS)
                except TimeoutError:  # Its worker went with the result, so it is being run again.
                    continue
                except (KilledWorker, CancelledError) as error:
                    raise ClusterError(
                        f"The cluster at {quoted(address)} lost its scheduler, or every worker "
                        "that tried one task; mend it and start again."
                    ) from error
                yield left.pop(future), result
            time.sleep(0 if finished else _POLL_SECONDS)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise ClusterError(
            'A scheduler needs Dask; install it with pip install ".[distributed]".'
        ) from error
    logging.getLogger("distributed").setLevel(logging.ERROR)
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ClusterError(
            f"No Dask scheduler answers at {quoted(address)}; check the address, or leave it out "
            "to use this machine.",
            "--scheduler or LM3L_SCHEDULER",
        ) from error
    try:
        client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
    except TimeoutError as error:
        client.close()
        raise ClusterError(
            f"The scheduler at {quoted(address)} has no workers; start one."
        ) from error
    return client
