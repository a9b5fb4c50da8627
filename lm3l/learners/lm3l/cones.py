"""The search for a cone that shuts out many clashes and few consistent pairs.

A pair with the difference δ ≥ 0 survives the map I - C if δ_i ≥ Σ_j C_ij δ_j in every
row i. The search sets one entry of C at a time to its best level, for the objective
(share of clashes removed) - price · (share of consistent pairs lost). Lowering the
price step by step traces the whole trade-off. Annealing then looks for better cones than
single steps can reach, which matters most where features have few levels. "Clashes" here
include the likely ones of `pair_sample`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lm3l._numerics.arrays import Integers
from lm3l._numerics.cores import on_all_cores
from lm3l.core.progress import in_steps, report, stage
from lm3l.learners.lm3l.cone_moves import (
    LEVELS,
    anneal,
    cheapest_retreat,
    improve_row,
    shut,
    shut_out,
    side_of,
)
from lm3l.learners.lm3l.pair_sample import Differences

# An entry must earn this share of the clashes, and a large one more, to be worth having.
_ENTRY_COST, _SIZE_COST = 0.001, 0.01
_PRICES = (1e12, *(64 * 0.7 ** np.arange(22)), 1e-3)
# Heats are shares of the clashes. The fine is in shares of clashes for a share of pairs.
_FIRST_HEAT, _LAST_HEAT, _FINE = 0.02, 0.003, 1.5
_SWEEPS_PER_ROUND, _MOST_ROUNDS, _PAIRS_VISITED = 4, 50, 100_000_000
_PAIRS_ANNEALED, _RIVALS = 1_500, 3


class Candidate(NamedTuple):
    levels: Integers  # C is LEVELS[levels].
    lost: float  # Consistent pairs, as the sample estimates them.
    removed: float  # Clashes, likewise.


class ConeSearch:
    """The path of falling prices is followed once, as far as any budget has needed it."""

    def __init__(self, consistent: Differences, clashes: Differences) -> None:
        self._samples = (consistent, clashes)
        size = len(consistent.values)
        self._varies = consistent.values.any(axis=1) | clashes.values.any(axis=1)
        self._nothing = Candidate(np.zeros((size, size), np.int64), 0.0, 0.0)
        self._path: list[Candidate] = []
        self._all_clashes = clashes.pairs.sum()
        self._clashes_per_pair = self._all_clashes / max(consistent.pairs.sum(), 1)
        self._costs = self._all_clashes * (_ENTRY_COST * (LEVELS > 0) + _SIZE_COST * LEVELS)

    def best_within(self, budget: float) -> Candidate:
        """The best cone found that loses at most `budget` consistent pairs."""
        if len(self._samples[1].pairs) == 0:
            return self._nothing
        with stage(0, 0.3):
            over = self._first_step_over(budget)
        if over == len(_PRICES):
            return self._path[-1]
        # Two ways to use up the budget: add to the last cone under it, or trim the first over it.
        under = self._path[over - 1] if over else self._nothing
        with stage(0.3, 0.45):
            filled = self._settle(under, over, budget)
        with stage(0.45, 0.6):
            trimmed = self._trim(self._path[over], budget)
            refilled = (
                self._settle(trimmed, over, budget),
                self._sweep(trimmed, _PRICES[-1], budget),
            )
        with stage(0.6, 1):
            return self._anneal(_best(budget, under, filled, *refilled), budget)

    def _anneal(self, best: Candidate, budget: float) -> Candidate:
        """On fewer pairs, which buys many more rounds. The best few are then fitted to all."""
        rough = ConeSearch(*(sample.thinned(_PAIRS_ANNEALED) for sample in self._samples))
        with stage(0, 0.7):
            found = rough._rivals(best, budget)

        def fitted(cone: Candidate) -> Candidate:
            return self._sweep(self._trim(cone, budget), _PRICES[-1], budget)

        with stage(0.7, 1):
            return _best(budget, best, *in_steps(fitted, found[:_RIVALS]))

    def _rivals(self, start: Candidate, budget: float) -> list[Candidate]:
        """Best first, from as many rounds as a fixed amount of work allows: for a wide table, none.

        A round anneals the best cone so far, and beside it the empty one.
        """
        per_sweep = start.levels.size * (sum(len(sample.pairs) for sample in self._samples) + 500)
        rounds = min(_MOST_ROUNDS, _PAIRS_VISITED // (2 * per_sweep * _SWEEPS_PER_ROUND))
        heats = self._all_clashes * np.geomspace(_FIRST_HEAT, _LAST_HEAT, _SWEEPS_PER_ROUND)
        terms = (heats, _FINE * self._clashes_per_pair, self._costs, float(budget))
        randoms = np.random.default_rng(0).spawn(2)

        def annealed(chain: int) -> Candidate:
            levels = (self._nothing if chain else start).levels.copy()
            consistent, clashes = (side_of(sample, levels) for sample in self._samples)
            found = anneal(consistent, clashes, levels, *terms, randoms[chain])
            return self._sweep(Candidate(found, 0.0, 0.0), _PRICES[-1], budget, lambda done: None)

        found: dict[bytes, Candidate] = {}  # The best with each set of entries.
        for done in range(rounds):
            for cone in on_all_cores(annealed, range(2)):
                if cone.lost <= budget:
                    entries = (cone.levels > 0).tobytes()
                    found[entries] = _best(budget, cone, found.get(entries, cone))
            start = _best(budget, start, *found.values())
            report((done + 1) / rounds)
        return sorted(found.values(), key=lambda cone: -cone.removed)

    def _first_step_over(self, budget: float) -> int:
        for step, price in enumerate(_PRICES):
            if step == len(self._path):
                with stage(step / len(_PRICES), (step + 1) / len(_PRICES)):
                    last = self._path[-1] if step else self._nothing
                    self._path.append(self._sweep(last, price, np.inf))
            if self._path[step].lost > budget:
                return step
        return len(_PRICES)

    def _trim(self, cone: Candidate, budget: float) -> Candidate:
        """Lower one entry at a time, wherever a pair won back costs the fewest clashes."""
        levels = cone.levels.copy()
        consistent, clashes = (side_of(sample, levels) for sample in self._samples)
        while (excess := shut_out(consistent) - budget) > 0 and levels.any():
            report(0.0)
            row, column, level = cheapest_retreat(consistent, clashes, levels, excess)
            levels[row, column] = level
            for side in (consistent, clashes):
                shut(side, levels, row)
        return Candidate(levels, shut_out(consistent), shut_out(clashes))

    def _settle(self, cone: Candidate, step: int, budget: float) -> Candidate:
        prices = (*_PRICES[max(step - 1, 0) : -1][:8:2], _PRICES[-1])
        for done, price in enumerate(prices):
            with stage(done / len(prices), (done + 1) / len(prices)):
                cone = self._sweep(cone, price, budget)
        return cone

    def _sweep(
        self, cone: Candidate, price: float, budget: float, tell: Callable[[float], None] = report
    ) -> Candidate:
        levels = cone.levels.copy()
        consistent, clashes = (side_of(sample, levels) for sample in self._samples)
        per_pair = price * self._clashes_per_pair
        for row in np.flatnonzero(self._varies).tolist():
            improve_row(consistent, clashes, levels, row, per_pair, self._costs, float(budget))
            tell((row + 1) / len(levels))
        return Candidate(levels, shut_out(consistent), shut_out(clashes))


def _best(budget: float, *cones: Candidate) -> Candidate:
    within = (cone for cone in cones if cone.lost <= budget)
    return max(within, key=lambda cone: (cone.removed, -cone.lost))
