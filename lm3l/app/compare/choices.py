"""What to compare."""

from collections.abc import Mapping
from typing import Any

import streamlit as st

from lm3l.app.shell.mirrors import remembered
from lm3l.app.shell.workspace import Workspace
from lm3l.classifiers.registry import CLASSIFIERS
from lm3l.evaluation.comparison import PAPER_CLASSIFIERS, Comparison
from lm3l.evaluation.distances import CONTROL, DISTANCES, EUCLIDEAN, LEARNED
from lm3l.preprocessing.samples import benchmark_names, sample_dataset
from lm3l.present.history import settings_sentence

_SCOPES = {False: "This table", True: "Benchmark sets"}


def choose_comparison(space: Workspace) -> Comparison | None:
    study = space.study
    datasets = {study.table.name: study.dataset}
    meaning = "The benchmark sets are ten public tables, prepared as in the paper."
    scopes: dict[str, Any] = {"options": list(_SCOPES), "format_func": _SCOPES.get}
    if remembered(st.radio, "Compare on", "on-benchmarks", False, help=meaning, **scopes):
        names = _several(
            "Tables",
            "compare-tables",
            benchmark_names(),
            benchmark_names(),
            "Each counts once in the ranks.",
        )
        datasets = {name: sample_dataset(name) for name in names}
    offered = {name: entry for name, entry in DISTANCES.items() if name != CONTROL}
    distances = _from_registry("Distances", "compare-distances", offered, [EUCLIDEAN, LEARNED])
    classifiers = _from_registry(
        "Classifiers", "compare-classifiers", CLASSIFIERS, list(PAPER_CLASSIFIERS)
    )
    st.caption(f"LM3L runs as set on Learn: {settings_sentence(study.settings)}.")
    if not (datasets and distances and classifiers):
        return None
    return Comparison(datasets, tuple(distances), tuple(classifiers), study.settings)


def _several(
    label: str, key: str, options: list[str], default: list[str], meaning: str, **more: object
) -> list[str]:
    more |= {"wrap": True, "size": "small"}
    chosen = remembered(
        st.pills, label, key, default, options=options, help=meaning, selection_mode="multi", **more
    )
    return [option for option in options if option in chosen]


def _from_registry(
    label: str, key: str, entries: Mapping[str, Any], default: list[str]
) -> list[str]:
    meaning = "\n".join(f"- **{entry.title}**: {entry.about}" for entry in entries.values())
    return _several(
        label, key, list(entries), default, meaning, format_func=lambda n: entries[n].title
    )
