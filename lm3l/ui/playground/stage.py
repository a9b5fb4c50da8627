"""A lesson's result: its headline, the planes, the key and the counts."""

from dataclasses import replace
from functools import lru_cache, partial
from html import escape
from typing import Any

import streamlit as st

from lm3l.data.dataset import Dataset
from lm3l.playground import counts
from lm3l.playground.outcomes import Outcome, TrainingOutcome, expected_seconds, work_out
from lm3l.playground.painters import picture_of
from lm3l.playground.pictures import Key, Picture
from lm3l.playground.plane import Look
from lm3l.playground.points import Points, preset_points
from lm3l.playground.scene import OWN_TABLE, Scene
from lm3l.present.plots.style import class_colours, label
from lm3l.ui.playground.address import change
from lm3l.ui.shell.waiting import result_of

_SHARED_SCENES = 64
_MOST_CLASSES_IN_KEY = 7
_CLICKABLE = ("pairs", "triplets")
_CONFIG = {"displayModeBar": False, "doubleClick": False, "showTips": False}


@lru_cache(maxsize=_SHARED_SCENES)
def _preset_outcome(scene: Scene) -> Outcome:
    """Shared, as a class opens one link together. No visitor's table ever comes here."""
    return work_out(preset_points(scene), scene)


def outcome_of(dataset: Dataset, scene: Scene, points: Points) -> Outcome | None:
    """Results for a table stay on the visitor's own board of jobs."""
    scene = replace(scene, present=False)
    if scene.data == OWN_TABLE:
        table = (dataset.digest, points.rulers, points.class_names)
        work = partial(work_out, points, scene)
    else:
        table, work = None, partial(_preset_outcome, scene)
    return result_of(
        "playground",
        (table, scene),
        work,
        doing="Working",
        button="Draw the regions",
        seconds=expected_seconds(points, scene),
        patience=4,
    )


def show_outcome(scene: Scene, outcome: Outcome, look: Look) -> None:
    with st.container(key="headline"):
        st.markdown(outcome.headline)
    picture = picture_of(outcome, look)
    st.html(_key(outcome.points, picture))
    if isinstance(outcome, TrainingOutcome):
        st.plotly_chart(picture.figures[0], key="plane-training", config=_CONFIG)
        return
    for side, column, figure in zip(
        ("before", "after"), st.columns(2, gap="small"), picture.figures, strict=True
    ):
        key = f"plane-{side}"
        on_select: Any = partial(_choose_point, key) if scene.lesson in _CLICKABLE else "ignore"
        column.plotly_chart(
            figure, key=key, config=_CONFIG, on_select=on_select, selection_mode="points"
        )
    st.html(_counts_table(outcome, is_narrow=look.is_narrow))


def _choose_point(key: str) -> None:
    if clicked := st.session_state[key].selection.points:
        change(point=clicked[-1]["point_index"] + 1)


def _key(points: Points, picture: Picture) -> str:
    names, colours = points.class_names, class_colours(len(points.class_names))
    step = -(-(len(names) - 1) // (_MOST_CLASSES_IN_KEY - 1))
    ranks = sorted({*range(0, len(names), step), len(names) - 1})
    classes = [Key("dot", colours[rank], label(names[rank])) for rank in ranks]
    items = "".join(
        f'<span><i class="{key.shape}" style="--mark: {key.colour}"></i>{key.meaning}</span>'
        for key in (*classes, *picture.keys)
    )
    return f'<div class="plane-key"><span>Class</span>{items}</div>'


def _counts_table(outcome: Outcome, *, is_narrow: bool) -> str:
    fate = outcome.mapped.fate
    maps = {
        "before": counts.counts_before(fate),
        "after": counts.counts_after(fate),
        "control": counts.counts_after(outcome.control),
    }
    measures = {m: f'title="{escape(counts.MEANINGS[m])}">{m}</th>' for m in maps["before"]}
    titles = {"before": "Before", "after": "After", "control": "Control"}
    titles["control"] += "" if is_narrow else " (learns nothing)"
    names = {name: f'class="{name}">{title}</th>' for name, title in titles.items()}

    def cell(name: str, measure: str) -> str:
        return f'<td class="{name}" data-measure="{measure}">{escape(maps[name][measure])}</td>'

    if is_narrow:
        across, rows = names, {measures[m]: [cell(name, m) for name in names] for m in measures}
    else:
        across, rows = measures, {names[name]: [cell(name, m) for m in measures] for name in names}
    head = "".join(f'<th scope="col" {rest}' for rest in across.values())
    body = "".join(f'<tr><th scope="row" {th}{"".join(row)}</tr>' for th, row in rows.items())
    return f'<table class="measures"><thead><tr><th></th>{head}</tr></thead>{body}</table>'
