"""The classic learners that the dashboard offers, and how they are fitted to large tables."""

from collections.abc import Callable
from dataclasses import dataclass

from lm3l.core.errors import InputError
from lm3l.core.limits import MAX_ROWS
from lm3l.learners.classic.base import ClassicLearner
from lm3l.learners.classic.itml import ITML_Supervised
from lm3l.learners.classic.lfda import LFDA
from lm3l.learners.classic.lmnn import LMNN
from lm3l.learners.classic.lsml import LSML_Supervised
from lm3l.learners.classic.mlkr import MLKR
from lm3l.learners.classic.mmc import MMC_Supervised
from lm3l.learners.classic.nca import NCA
from lm3l.numerics.arrays import Floats, Integers
from lm3l.numerics.strata import sample_rows


@dataclass(frozen=True)
class LearnerEntry:
    about: str
    most_rows: int  # A size at which a fit takes a few seconds.
    make: Callable[[int], ClassicLearner]  # From a seed. The map is square.


@dataclass(frozen=True, eq=False)
class ClassicMap:
    components: Floats
    notices: tuple[str, ...]


# The last three see only sampled pairs, so their work hardly grows with the rows.
CLASSIC_LEARNERS: dict[str, LearnerEntry] = {
    "LMNN": LearnerEntry(
        "Pulls each row's nearest classmates in and pushes other classes out by a margin.",
        1_000,
        lambda seed: LMNN(random_state=seed),
    ),
    "NCA": LearnerEntry(
        "Makes it likely that a row's near neighbours are of its class.",
        1_000,
        lambda seed: NCA(random_state=seed),
    ),
    "LFDA": LearnerEntry(
        "Finds the directions that part the classes while near classmates stay near.",
        10_000,
        lambda seed: LFDA(),
    ),
    "MLKR": LearnerEntry(
        "Makes the average class rank of a row's neighbours a good guess at its own.",
        700,
        lambda seed: MLKR(random_state=seed),
    ),
    "MMC": LearnerEntry(
        "Spreads pairs from different classes while pairs within a class stay close.",
        MAX_ROWS,
        lambda seed: MMC_Supervised(random_state=seed),
    ),
    "ITML": LearnerEntry(
        "Changes the distance as little as it can to bring classmates close and others far.",
        MAX_ROWS,
        lambda seed: ITML_Supervised(random_state=seed),
    ),
    "LSML": LearnerEntry(
        "Makes pairs within a class closer than pairs from different classes.",
        MAX_ROWS,
        lambda seed: LSML_Supervised(random_state=seed),
    ),
}


def classic_map(name: str, X: Floats, y: Integers, seed: int) -> ClassicMap:
    """Fit a learner, on a sample if need be. Issues no warning, so any thread may call it."""
    entry = CLASSIC_LEARNERS[name]
    rows = sample_rows(y, entry.most_rows, seed)
    is_sample = len(rows) < len(y)
    try:
        learner = entry.make(seed)._fit_quietly(*((X[rows], y[rows]) if is_sample else (X, y)))
    except InputError:
        raise
    except ValueError as error:  # From scikit-learn's checks or from a decomposition.
        reason = str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"{name} could not be fitted: {reason}.") from error
    sampled = [f"{name} was fitted on a sample of {len(rows):,} of the {len(y):,} rows."]
    return ClassicMap(learner.components_, (*(sampled if is_sample else ()), *learner.notices_))
