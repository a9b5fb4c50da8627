import numpy as np

from lm3l.learners.registry import CLASSIC_LEARNERS

NAMES = list(CLASSIC_LEARNERS)
PAIR_LEARNERS = ["MMC", "ITML", "LSML"]


def make(name, **arguments):
    return CLASSIC_LEARNERS[name].make(0).set_params(**arguments)


def toy_table(rows=60, features=3):
    """Three classes that only the first feature tells apart."""
    random = np.random.default_rng(0)
    y = np.arange(rows) % 3
    X = random.normal(size=(rows, features))
    X[:, 0] = y + 0.25 * X[:, 0]
    return X, y


def squared(L, difference):
    return float(np.sum((L @ difference) ** 2))
