"""Runs as a table."""

from collections.abc import Sequence

import pandas as pd

from lm3l.study import wording
from lm3l.study.runs import Run
from lm3l.tables.schema import Role, Schema


def settings_texts(run: Run) -> dict[str, str]:
    settings = run.settings
    return {
        "Learning rate η0": f"{settings.eta0:g}",
        "Margin λ": f"{settings.margin:g}",
        "Neighbours K": str(settings.n_neighbors),
        "Epochs": str(settings.epochs),
        "Seed": str(settings.seed),
        "Map from epoch": str(run.epoch),
    }


def schema_texts(schema: Schema) -> dict[str, str]:
    bins = f" in {schema.bins} bins" if schema.bins else ""
    features = {name: role for name, role in schema.roles.items() if name != schema.target}
    by_role = {
        role.capitalize(): ", ".join(name for name in features if features[name] is role)
        for role in Role
    }
    return {
        "Target": schema.target + bins,
        **{label: names or wording.UNDEFINED for label, names in by_role.items()},
        "Rows with gaps": "filled" if schema.fill_gaps else "dropped",
    }


def describe(run: Run) -> dict[str, str]:
    results = {measure.label: measure.after for measure in wording.measures(run)}
    results.setdefault(wording.MAE, wording.UNDEFINED)
    control = f"{wording.fine_percent(run.control.after.nmi)} NMI, "
    control += f"{wording.percent(run.control.kept_share)} kept"
    return settings_texts(run) | results | {"Control": control} | schema_texts(run.schema)


def history_table(runs: Sequence[Run]) -> pd.DataFrame:
    """Newest first."""
    return pd.DataFrame([{"Run": run.number} | describe(run) for run in reversed(runs)])


def side_by_side(first: Run, second: Run) -> pd.DataFrame:
    left, right = describe(first), describe(second)
    rows = [
        (label, left[label], right[label], "" if left[label] == right[label] else "differs")
        for label in left
    ]
    return pd.DataFrame(rows, columns=["", f"Run {first.number}", f"Run {second.number}", " "])
