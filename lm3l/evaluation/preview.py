"""A quick look at what a slow fit will give, from a sample of the rows."""

from dataclasses import dataclass, replace

from lm3l._numerics.arrays import sample_rows
from lm3l.evaluation.runs import Run, make_run
from lm3l.fitting.costs import fitting_seconds, run_seconds
from lm3l.learners.settings import Settings
from lm3l.preprocessing.dataset import Dataset

_SLOW_SECONDS, _PREVIEW_SECONDS = 1.0, 0.15
_SIZES = (1_000, 700, 500, 350, 250)


@dataclass(frozen=True, eq=False)
class Preview:
    """Its run is on the sample, under a digest of its own, so no study takes it for the table's."""

    run: Run
    settings: Settings  # As they were asked for.


def needs_preview(dataset: Dataset, settings: Settings) -> bool:
    return run_seconds(dataset, settings) > _SLOW_SECONDS


def make_preview(dataset: Dataset, settings: Settings) -> Preview:
    """It gives up rows first, and then epochs. λ changes neither, so its moves can be compared."""

    def seconds(sample: Dataset, epochs: int) -> float:
        # The pairs to keep are searched for once, and serve every later preview.
        return fitting_seconds(
            sample, replace(settings, epochs=epochs, keep=None, free_learner=None)
        )

    sample = dataset
    for size in _SIZES:
        sample = _sample_of(sample, size)
        if seconds(sample, settings.epochs) <= _PREVIEW_SECONDS:
            break
    epochs = settings.epochs
    while epochs > 1 and seconds(sample, epochs) > _PREVIEW_SECONDS:
        epochs //= 2
    return Preview(make_run(sample, dataset.schema, replace(settings, epochs=epochs)), settings)


def _sample_of(dataset: Dataset, size: int) -> Dataset:
    rows = sample_rows(dataset.y, size, 0)
    by_row = {
        name: getattr(dataset, name)[rows] for name in ("values", "X", "y", "given_y", "rows")
    }
    gaps = None if dataset.gaps is None else dataset.gaps[rows]
    return replace(dataset, **by_row, gaps=gaps, digest=f"{dataset.digest}:{size}")
