"""Runs in words: the history's table, and Learn's large figures with what the last move did."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from lm3l.core.parameters import OneOf
from lm3l.evaluation.runs import Run, Tally
from lm3l.learners.settings import SETTINGS, Settings
from lm3l.order.fate import Fate
from lm3l.preprocessing.folds import cv_text
from lm3l.preprocessing.schema import OPTIONS, Action, Role, Schema
from lm3l.present import wording
from lm3l.present.markup import render_template
from lm3l.present.wording import fine_percent, percent

_NOT_MEASURED = "not measured"


def settings_texts(run: Run) -> dict[str, str]:
    settings, schema = run.settings, run.schema
    in_use = sum(role is not Role.IGNORE for role in schema.feature_roles.values())
    in_play = settings.in_play(has_free_features=in_use > len(schema.criteria_in_use))
    texts = {
        about.label: about.text(getattr(settings, name)) if name in in_play else wording.UNDEFINED
        for name, about in SETTINGS.items()
    }
    return texts | {"Map from epoch": str(run.epoch)}


def settings_sentence(settings: Settings, without: Container[str] = ()) -> str:
    """List the settings in words, leaving out what is off, and a choice that is the paper's."""
    phrases = []
    for name, about in settings.in_play().items():
        value, is_choice = getattr(settings, name), isinstance(about.allowed, OneOf)
        if name not in without and value != (about.default if is_choice else None):
            phrases.append(about.phrase.format(value if is_choice else about.text(value)))
    return ", ".join(phrases)


def schema_texts(schema: Schema) -> dict[str, str]:
    features = schema.feature_roles
    by_role = {
        role.capitalize(): ", ".join(name for name in features if features[name] is role)
        for role in Role
    }
    actions = [decision.edit.action for decision in schema.decisions.values()]
    codes = [f"{name}: {', '.join(codes)}" for name, codes in schema.missing.items()]
    merged = [f"{name}: {', '.join(classes)}" for name, classes in schema.merge.items()]
    return {
        "Target": schema.target,
        **{label: names or wording.UNDEFINED for label, names in by_role.items()},
        "Criteria": ", ".join(schema.criteria_in_use),
        "Label changes": str(actions.count(Action.CHANGE)),
        "Rows set aside": str(actions.count(Action.ASIDE)),
        "Folds": cv_text(schema.stated_cv, str),
        "Read as gaps": "; ".join(codes) or wording.UNDEFINED,
        "Weight": schema.weight or wording.UNDEFINED,
        "Merged classes": "; ".join(merged) or wording.UNDEFINED,
        **{about.label: about.text(getattr(schema, name)) for name, about in OPTIONS.items()},
    }


def describe(run: Run) -> dict[str, str]:
    results = {measure.label: measure.after for measure in wording.measures(run)}
    for label in (wording.HELD_OUT, wording.MAE):
        results.setdefault(label, _NOT_MEASURED)
    control = f"{wording.fine_percent(run.control.after.nmi)} NMI, "
    control += f"{wording.percent(run.control.kept_share)} kept"
    return settings_texts(run) | results | {"Control": control} | schema_texts(run.schema)


def history_table(runs: Sequence[Run]) -> pd.DataFrame:
    """List the runs, newest first, with the choices in which they differ ahead of the results."""
    table = pd.DataFrame([{"Run": run.number} | describe(run) for run in reversed(runs)])
    choices = [name for run in runs[:1] for name in settings_texts(run) | schema_texts(run.schema)]
    differing = [name for name in choices if table[name].nunique() > 1]
    shared = [name for name in choices if name not in differing]
    results = table.columns.drop(choices)
    return table[[*results[:1], *differing, *results[1:], *shared]]


def side_by_side(first: Run, second: Run) -> pd.DataFrame:
    left, right = describe(first), describe(second)
    differ = [k for k in left if left[k] != right[k] and _NOT_MEASURED not in (left[k], right[k])]
    rows = [(label, left[label], right[label], "differs" * (label in differ)) for label in left]
    return pd.DataFrame(rows, columns=["", f"Run {first.number}", f"Run {second.number}", " "])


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
