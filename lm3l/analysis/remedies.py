"""Why a run is a dead end, and one change that a trial fit shows to help."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lm3l.analysis.views import tie_rates
from lm3l.core.text import counted, listed
from lm3l.evaluation.responses import (
    CONTROLS,
    Response,
    respond,
    stops_of,
    suited_settings,
    with_value,
)
from lm3l.evaluation.runs import Run, Tally, count_before, path_of
from lm3l.io.table import Table
from lm3l.learners.settings import SETTINGS, USUAL_KEEP, Settings
from lm3l.order.fate import Fate
from lm3l.preprocessing.dataset import Dataset, prepare
from lm3l.preprocessing.proposals import with_proposals
from lm3l.preprocessing.schema import Schema

COLLAPSE_SHARE = 0.05  # Of the comparable pairs, left after the map.
_LEAST_LEARNING = 1e-3  # Relative fall in the loss.
_VISIBLE_CHANGE = 0.01
_RARE_TIES = 0.1  # Of the pairs of rows.
_CRITERIA_OFFERED = 3
_STEPS_TRIED = (2, 4)


@dataclass(frozen=True)
class Remedy:
    """A change of the settings, and perhaps of the criteria. `counts` are those that it gives."""

    label: str
    settings: Settings
    schema: Schema | None = None
    counts: Tally | None = None


@dataclass(frozen=True)
class DeadEnd:
    """`why` is empty where the run's verdict has said it. `helps` judges a change of settings."""

    why: str
    candidates: Callable[[], Iterator[Remedy]]
    helps: Callable[[Response], bool]
    is_idle_move: bool = False


def has_collapsed(fate: Fate) -> bool:
    became_sparse = fate.after.is_sparse and not fate.before.is_sparse
    return became_sparse or fate.after.comparable < COLLAPSE_SHARE * fate.before.comparable


def learned_nothing(run: Run) -> bool:
    """Whether the loss stayed flat. With `keep` it may even rise, as the clashes come first."""
    is_flat = run.settings.keep is None and run.loss_ratio > 1 - _LEAST_LEARNING
    return run.chosen_epoch is None and (is_flat or run.epoch == 0)


def dead_end(dataset: Dataset, run: Run, earlier: Run | None = None) -> DeadEnd | None:
    """What keeps this run from showing anything. `earlier` is the run before the last move."""
    left = run.fate.after.comparable
    if run.fate.before.is_sparse:
        return DeadEnd("", lambda: _fewer_criteria(dataset), lambda _: False)
    if np.count_nonzero(dataset.directions) == 1:
        why = "With one criterion there is nothing to trade it against, so no map moves the pairs."
        return DeadEnd(why, lambda: _other_criteria(dataset), lambda _: False)
    if has_collapsed(run.fate):
        return DeadEnd(
            _why_collapsed(dataset, run),
            lambda: _against_collapse(dataset, run),
            lambda found: found.counts.comparable > 2 * left,
        )
    if earlier and (moved := _idle_move(run, earlier)):
        return DeadEnd(
            _why_idle(dataset, run, earlier, moved),
            lambda: _against_idleness(dataset, run, earlier, moved),
            lambda found: _differs(found.counts.comparable, run),
            is_idle_move=True,
        )
    if learned_nothing(run):
        return DeadEnd(
            "",
            lambda: _bolder(run.settings, ("eta0", "n_neighbors", "margin"), (4, 100)),
            lambda found: found.loss_ratio < 1 - _LEAST_LEARNING and found.counts.comparable > 0,
        )
    return None


def find_remedy(table: Table, dataset: Dataset, end: DeadEnd) -> Remedy | None:
    """The first candidate that helps when it is fitted, if any does."""
    for remedy in end.candidates():
        if remedy.schema is None:
            found = respond(dataset, remedy.settings)
            if end.helps(found):
                return replace(remedy, counts=found.counts)
            continue
        other = prepare(table, remedy.schema)
        before = count_before(other)
        if not before.is_sparse:
            settings = suited_settings(other)
            counts = respond(other, settings).counts
            if settings.keep is None and counts.comparable >= COLLAPSE_SHARE * before.comparable:
                return replace(remedy, settings=settings, counts=counts)
    return None


def _differs(comparable: float, run: Run) -> bool:
    left = run.fate.after.comparable
    least = COLLAPSE_SHARE * run.fate.before.comparable
    return comparable >= least and abs(comparable - left) >= _VISIBLE_CHANGE * left


def _has_overshot(run: Run) -> bool:
    return 2 * run.fate.after.comparable < run.control.after.comparable


def _why_collapsed(dataset: Dataset, run: Run) -> str:
    if run.settings.keep is not None:
        return "The share to keep is so low that the map may spend nearly every pair."
    causes = []
    if has_collapsed(run.control):
        before = run.fate.before.comparable
        rates = tie_rates(dataset)
        tied = [name for name in dataset.schema.criteria_in_use if rates[name] > _RARE_TIES]
        mostly = f", most often {listed(sorted(tied, key=lambda n: -rates[n])[:3])}" * bool(tied)
        causes.append(
            f"**Ties:** {before - run.control.after.comparable:,} of the {before:,} pairs are "
            f"equal on some criterion{mostly}, and the smallest step of training loses such a pair."
        )
    if _has_overshot(run) or not causes:
        causes.append(
            "**Overshoot:** training went on until its rules asked for larger leads than the "
            "rows have."
        )
    return " ".join(causes)


def _against_collapse(dataset: Dataset, run: Run) -> Iterator[Remedy]:
    now = run.settings
    if now.keep is None and (_has_overshot(run) or not has_collapsed(run.control)):
        enough = max(1, run.control.after.comparable / 2)
        path = path_of(dataset, run.training)
        good = [
            e for e, counts in path.items() if 0 < e < run.epoch and counts.comparable >= enough
        ]
        if good:
            epochs = int(max(stop for stop in stops_of("epochs", now) if stop <= good[-1]))
            yield Remedy(f"Go back to {counted(epochs, 'epoch')}", replace(now, epochs=epochs))
        yield _suited(dataset)
    if now.keep is None:
        yield from _other_criteria(dataset)
    yield _keeping(now)


def _idle_move(run: Run, earlier: Run) -> str | None:
    """The control that was moved, if the move left both counts as they were."""
    if earlier.digest != run.digest or Tally.of(earlier.fate.after) != Tally.of(run.fate.after):
        return None
    moved = (n for n in CONTROLS if getattr(earlier.settings, n) != getattr(run.settings, n))
    return next(moved, None)


def _why_idle(dataset: Dataset, run: Run, earlier: Run, moved: str) -> str:
    if run.settings.keep is not None:
        return "The share to keep decides the pairs, so this control moves only the distance."
    if np.array_equal(run.components, earlier.components):
        if moved == "n_neighbors" and run.settings.n_neighbors >= len(dataset) - 1:
            return f"K already takes in all the {len(dataset):,} rows, so the map is the same."
        if run.training.why_nothing:
            return run.training.why_nothing
        return f"The loss was lowest after epoch {run.epoch} both times, so the map is the same."
    if Tally.of(run.fate.after) == Tally.of(run.control.after) != Tally.of(run.fate.before):
        return (
            "**Ties:** the pairs lost so far are those that are equal on a criterion, which any "
            "map loses. The others lead by more than this map asks."
        )
    return "The map changed, but too little to tip another pair."


def _against_idleness(dataset: Dataset, run: Run, earlier: Run, moved: str) -> Iterator[Remedy]:
    now = run.settings
    if now.keep is not None:
        yield Remedy("Stop keeping a share", replace(now, keep=None))
        yield _suited(dataset)
    else:
        way = 1 if getattr(now, moved) > getattr(earlier.settings, moved) else -1
        yield from _bolder(now, [moved], [way * steps for steps in _STEPS_TRIED])
        yield from _bolder(now, ("eta0", "margin", "n_neighbors"), _STEPS_TRIED)
    yield from _other_criteria(dataset)
    yield _keeping(now)


def _bolder(now: Settings, names: Sequence[str], steps: Sequence[int]) -> Iterator[Remedy]:
    """Offer each of these controls, moved by each number of steps."""
    for name in (name for name in names if name in now.in_play()):
        about, stops = SETTINGS[name], stops_of(name, now)
        here = stops.index(getattr(now, name))
        for at in dict.fromkeys(np.clip(np.add(here, steps), 0, len(stops) - 1).tolist()):
            if at != here:
                label = f"Try {about.phrase.format(about.text(stops[at]))}"
                yield Remedy(label, with_value(now, name, stops[at]))


def _suited(dataset: Dataset) -> Remedy:
    return Remedy("Use settings that suit this table", suited_settings(dataset))


def _keeping(now: Settings) -> Remedy:
    label = f"Keep at least {USUAL_KEEP:.0%} of the consistent pairs"
    return Remedy(label, replace(now, keep=USUAL_KEEP))


def _fewer_criteria(dataset: Dataset) -> Iterator[Remedy]:
    proposed = with_proposals(dataset.table, dataset.schema.with_proposed_criteria())
    yield Remedy("Use the proposed criteria, with settings to suit", Settings(), proposed)
    yield from _other_criteria(dataset)


def _other_criteria(dataset: Dataset) -> Iterator[Remedy]:
    """Offer an order with few ties, or a second criterion where there is only one."""
    schema, rates = dataset.schema, tie_rates(dataset)
    now = schema.criteria_in_use
    choices = sorted(schema.monotone, key=lambda name: (name not in now, rates[name]))
    untied = [name for name in choices if rates[name] <= _RARE_TIES]
    names = choices[:2] if len(now) == 1 else untied[:_CRITERIA_OFFERED]
    if len(names) > 1 and set(names) != set(now):
        label = f"Compare rows on {listed(names)}, with settings to suit"
        yield Remedy(label, Settings(), schema.with_criteria(names))
