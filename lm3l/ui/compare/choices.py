"""What to compare."""

from typing import Any

import streamlit as st

from lm3l.classifiers.registry import CLASSIFIERS
from lm3l.data.samples import benchmark_names, sample_dataset
from lm3l.evaluation.comparison import PAPER_CLASSIFIERS, Comparison
from lm3l.evaluation.distances import CONTROL, DISTANCES, EUCLIDEAN, LEARNED
from lm3l.present.history import settings_sentence
from lm3l.ui.shell.mirrors import remembered
from lm3l.ui.shell.workspace import Workspace

_SCOPES = {False: "This table", True: "Benchmark sets"}


def choose_comparison(space: Workspace) -> Comparison | None:
    study = space.study
    datasets = {study.table.name: study.dataset}
    meaning = "The benchmark sets are ten public tables, prepared as in the paper."
    scopes: dict[str, Any] = {"options": list(_SCOPES), "format_func": _SCOPES.get}
    if remembered(st.radio, "Compare on", "on-benchmarks", False, help=meaning, **scopes):
        names = _several(
            "Tables", benchmark_names(), benchmark_names(), "Each counts once in the ranks."
        )
        datasets = {name: sample_dataset(name) for name in names}
    offered = {name: entry.about for name, entry in DISTANCES.items() if name != CONTROL}
    distances = _several("Distances", list(offered), [EUCLIDEAN, LEARNED], _explained(offered))
    abouts = {entry.title: entry.about for entry in CLASSIFIERS.values()}
    classifiers = _several(
        "Classifiers",
        list(CLASSIFIERS),
        list(PAPER_CLASSIFIERS),
        _explained(abouts),
        format_func=lambda name: CLASSIFIERS[name].title,
    )
    st.caption(f"LM3L runs as set on Learn: {settings_sentence(study.settings)}.")
    if not (datasets and distances and classifiers):
        return None
    return Comparison(datasets, tuple(distances), tuple(classifiers), study.settings)


def _several(
    label: str, options: list[str], default: list[str], meaning: str, **more: object
) -> list[str]:
    key = f"compare-{label.lower()}"
    more |= {"wrap": True, "size": "small"}
    chosen = remembered(
        st.pills, label, key, default, options=options, help=meaning, selection_mode="multi", **more
    )
    return [option for option in options if option in chosen]


def _explained(abouts: dict[str, str]) -> str:
    return "\n".join(f"- **{name}**: {about}" for name, about in abouts.items())
