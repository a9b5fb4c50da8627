"""Bringing what an older study file holds up to date."""

from dataclasses import replace

from lm3l._numerics.arrays import Floats
from lm3l.evaluation.runs import Run
from lm3l.order.fate import control_map
from lm3l.order.pairs import PairCounts, count_ranked
from lm3l.preprocessing.dataset import Dataset

_NOTHING_LEARNED = "Nothing was learned"  # As version 1 began that notice.


def from_version_1(run: Run, dataset: Dataset) -> Run:
    """Adds the counts behind coverage and agreement. The others stay as they were saved."""

    def completed(saved: PairCounts, components: Floats | None) -> PairCounts:
        counts = count_ranked(dataset.recorded(components), dataset.y, dataset.directions)
        return replace(saved, unequal=counts.unequal, agreeing=counts.agreeing)

    before = completed(run.fate.before, None)
    fate, control = (
        replace(saved, before=before, after=completed(saved.after, components))
        for saved, components in (
            (run.fate, run.components),
            (run.control, control_map(dataset.directions)),
        )
    )
    training = run.training
    for notice in training.notices:
        if notice.startswith(_NOTHING_LEARNED):
            training = replace(training, why_nothing=notice)
    return replace(run, fate=fate, control=control, training=training)
