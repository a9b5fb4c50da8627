"""The large figures of Learn: before and after the map, and what the last move did to them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from lm3l.evaluation.runs import Run, Tally
from lm3l.learners.settings import SETTINGS
from lm3l.order.fate import Fate
from lm3l.present import wording
from lm3l.present.markup import render_template
from lm3l.present.wording import fine_percent, percent


@dataclass(frozen=True)
class Figure:
    label: str
    before: str
    after: str
    meaning: str = ""
    change: str = ""
    context: str = ""
    is_minor: bool = False


def headline_html(figures: Sequence[Figure], run: int | str) -> str:
    return render_template("headline.html", figures=figures, run=run)


def pair_figures(control: Fate, after: Tally) -> list[Figure]:
    """The comparable pairs and the NMI, each beside what the control does."""
    before = control.before
    kept = (after.comparable - after.clashing) / before.consistent if before.consistent else None
    return [
        Figure(
            wording.COMPARABLE,
            f"{before.comparable:,}",
            f"{after.comparable:,}",
            f"{wording.MEANINGS[wording.COMPARABLE]} With no clash, a pair is consistent.",
            context=f"{percent(kept)} of the consistent pairs are kept. The control keeps "
            f"{percent(control.kept_share)}.",
        ),
        Figure(
            wording.NMI,
            fine_percent(before.nmi),
            fine_percent(after.clashing / max(1, before.pairs)),
            "The share of all pairs in which the better row has the lower class.",
            context=f"Clashes left: {after.clashing:,} of {before.clashing:,}. The control leaves "
            f"{control.after.clashing:,}.",
        ),
    ]


def run_figures(run: Run, earlier: Run | None) -> list[Figure]:
    """Give `pair_figures`, with the change since the `earlier` run."""
    pairs, nmi = pair_figures(run.control, Tally.of(run.fate.after))
    if earlier is None:
        return [pairs, nmi]
    now, then, since = run.fate.after, earlier.fate.after, _since(run, earlier)
    return [
        replace(
            pairs,
            change=_change(now.comparable - then.comparable, f"{then.comparable:,}", since),
        ),
        replace(nmi, change=_change(now.nmi - then.nmi, fine_percent(then.nmi), since)),
    ]


def distance_figures(run: Run) -> list[Figure]:
    """What the four controls still move while `keep` decides the pairs."""
    errors = (f"{run.errors.before:.3f}", f"{run.errors.after:.3f}") if run.errors else ("…", "…")
    return [
        Figure("Loss", "100%", f"{run.loss_ratio:.1%}", is_minor=True),
        Figure("Prediction error (MAE)", *errors, is_minor=True),
    ]


def preview_figures(preview: Run) -> list[Figure]:
    """Give a preview's shares alone, as a sample's counts would pass for the table's."""
    fate = preview.fate
    return [
        Figure(wording.KEPT, "100%", f"≈ {percent(fate.kept_share)}"),
        Figure(
            wording.NMI, f"≈ {fine_percent(fate.before.nmi)}", f"≈ {fine_percent(fate.after.nmi)}"
        ),
    ]


def _change(difference: float, then: str, since: str) -> str:
    if difference == 0:
        return f"The same as {since}"
    return f"{'▲ Up' if difference > 0 else '▼ Down'} from {then} {since}"


def _since(run: Run, earlier: Run) -> str:
    """What set the earlier run apart."""
    moved = [n for n in SETTINGS if getattr(run.settings, n) != getattr(earlier.settings, n)]
    if run.digest != earlier.digest:
        return "with the earlier features"
    if not moved:
        return f"after epoch {earlier.epoch}"
    about, value = SETTINGS[moved[0]], getattr(earlier.settings, moved[0])
    if len(moved) > 1 or value is None or not about.stops:
        return "with the earlier settings"
    return f"with {about.phrase.format(about.text(value))}"
