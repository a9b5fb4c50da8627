"""L-BFGS that reports progress and can be stopped."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import minimize

from lm3l.core.progress import report, stage
from lm3l.numerics.arrays import Floats

Objective = Callable[[Floats], tuple[float, Floats]]  # A matrix to its loss and gradient.


def descend(
    objective: Objective,
    start: Floats,
    max_iter: int,
    say: Callable[[str], None],
    is_settled: Callable[[list[float]], bool] = lambda losses: False,
    **tolerances: float | None,
) -> tuple[Floats, int]:
    """The matrix reached and the number of iterations, counting one that found no step.

    `is_settled` sees the loss after each iteration so far. `tolerances` are SciPy's, and
    None leaves its default.
    """
    if max_iter == 0 or start.size == 0:
        return start, 0
    losses: list[float] = []

    def evaluate(flat: Floats) -> tuple[float, Floats]:
        done = len(losses) / max_iter
        with stage(done, done):  # The objective's own reports only serve to stop it.
            loss, gradient = objective(flat.reshape(start.shape))
        return loss, gradient.ravel()

    def record(intermediate_result: Any) -> None:
        losses.append(float(intermediate_result.fun))
        say(f"iteration {len(losses)}: loss {losses[-1]:.6g}")
        if is_settled(losses):
            raise StopIteration

    chosen = {name: value for name, value in tolerances.items() if value is not None}
    result = minimize(
        evaluate,
        start.ravel(),
        jac=True,
        method="L-BFGS-B",
        callback=record,
        options={"maxiter": max_iter, "maxfun": np.inf, **chosen},
    )
    report(1.0)
    return result.x.reshape(start.shape), max(len(losses), 1)
