"""Runs as a table."""

from collections.abc import Container, Sequence

import pandas as pd

from lm3l.data.schema import Role, Schema
from lm3l.evaluation.runs import Run
from lm3l.fitting.training import Settings
from lm3l.present import wording

_PHRASES = {
    "eta0": "η0 = {}",
    "margin": "λ = {}",
    "n_neighbors": "K = {}",
    "epochs": "{} epochs",
    "seed": "seed {}",
    "solver": "by {}",
    "keep": "keeping {}",
    "free_learner": "{}",
}


def _setting_texts(settings: Settings) -> dict[str, str | None]:
    """By field. None for a setting that plays no part."""
    return {
        "eta0": f"{settings.eta0:g}" if settings.solver == "sgd" else None,
        "margin": f"{settings.margin:g}",
        "n_neighbors": str(settings.n_neighbors),
        "epochs": str(settings.epochs),
        "seed": str(settings.seed),
        "solver": wording.SOLVER_NAMES[settings.solver],
        "keep": f"{100 * settings.keep:g}%" if settings.keep is not None else None,
        "free_learner": settings.free_learner and f"blocks with {settings.free_learner}",
    }


def settings_texts(run: Run) -> dict[str, str]:
    texts = _setting_texts(run.settings)
    in_use = sum(role is not Role.IGNORE for role in run.schema.feature_roles.values())
    if in_use > len(run.schema.criteria_in_use):
        texts["free_learner"] = texts["free_learner"] or "L0"
    named = {wording.SETTING_NAMES[f]: text or wording.UNDEFINED for f, text in texts.items()}
    return named | {"Map from epoch": str(run.epoch)}


def settings_sentence(settings: Settings, without: Container[str] = ()) -> str:
    texts = _setting_texts(settings) | {"solver": "L-BFGS" if settings.solver != "sgd" else None}
    return ", ".join(
        _PHRASES[field].format(text)
        for field, text in texts.items()
        if text and field not in without
    )


def schema_texts(schema: Schema) -> dict[str, str]:
    bins = f" in {schema.bins} bins" if schema.bins else ""
    features = schema.feature_roles
    by_role = {
        role.capitalize(): ", ".join(name for name in features if features[name] is role)
        for role in Role
    }
    codes = [f"{name}: {', '.join(codes)}" for name, codes in schema.missing.items()]
    return {
        "Target": schema.target + bins,
        **{label: names or wording.UNDEFINED for label, names in by_role.items()},
        "Criteria": ", ".join(schema.criteria_in_use),
        "Label changes": str(sum(len(e.rows) for e in schema.edits if e.target == schema.target)),
        "Rows with gaps": schema.gap_handling,
        "Read as gaps": "; ".join(codes) or wording.UNDEFINED,
        "Scaling": schema.scaling.value,
    }


def describe(run: Run) -> dict[str, str]:
    results = {measure.label: measure.after for measure in wording.measures(run)}
    for label in (wording.HELD_OUT, wording.MAE):
        results.setdefault(label, wording.UNDEFINED)
    control = f"{wording.fine_percent(run.control.after.nmi)} NMI, "
    control += f"{wording.percent(run.control.kept_share)} kept"
    return settings_texts(run) | results | {"Control": control} | schema_texts(run.schema)


def history_table(runs: Sequence[Run]) -> pd.DataFrame:
    """Newest first. Settings that all the runs share go last, to leave room for the results."""
    table = pd.DataFrame([{"Run": run.number} | describe(run) for run in reversed(runs)])
    shared = [
        name for run in runs[:1] for name in settings_texts(run) if table[name].nunique() == 1
    ]
    return table[[*table.columns.drop(shared), *shared]]


def side_by_side(first: Run, second: Run) -> pd.DataFrame:
    left, right = describe(first), describe(second)
    rows = [
        (label, left[label], right[label], "" if left[label] == right[label] else "differs")
        for label in left
    ]
    return pd.DataFrame(rows, columns=["", f"Run {first.number}", f"Run {second.number}", " "])
