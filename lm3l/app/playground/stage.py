"""A lesson's result: its headline, the planes, the key and the counts."""

from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import streamlit as st
from markupsafe import Markup

from lm3l.app.playground.address import change
from lm3l.app.shell.waiting import result_of
from lm3l.playground import counts
from lm3l.playground.lessons import LESSONS
from lm3l.playground.outcomes import Outcome
from lm3l.playground.pictures import Key, Picture
from lm3l.playground.plane import Look
from lm3l.playground.points import Points, preset_points
from lm3l.playground.scene import OWN_TABLE, Scene
from lm3l.plotting.style import class_colours, label
from lm3l.preprocessing.dataset import Dataset
from lm3l.present.markup import measures_html, render_template

_SHARED_SCENES = 64
_MOST_CLASSES_IN_KEY = 7
_CONFIG = {"displayModeBar": False, "doubleClick": False, "showTips": False}


@lru_cache(maxsize=_SHARED_SCENES)
def _preset_outcome(scene: Scene) -> Outcome:
    """Shared, as a class opens one link together. No visitor's table ever comes here."""
    return LESSONS[scene.lesson].work_out(preset_points(scene), scene)


def outcome_of(dataset: Dataset, scene: Scene, points: Points) -> Outcome | None:
    """Results for a table stay on the visitor's own board of jobs."""
    scene, lesson = replace(scene, present=False), LESSONS[scene.lesson]
    if scene.data == OWN_TABLE:
        table = dataset.key
        work = partial(lesson.work_out, points, scene)
    else:
        table, work = None, partial(_preset_outcome, scene)
    return result_of(
        "playground",
        (table, scene),
        work,
        doing="Working",
        button="Draw the regions",
        seconds=lesson.seconds(points, scene),
        patience=4,
    )


def show_outcome(scene: Scene, outcome: Outcome, look: Look) -> None:
    with st.container(key="headline"):
        st.markdown(outcome.headline)
    lesson = LESSONS[scene.lesson]
    picture = lesson.draw(outcome, look)
    st.html(_key(outcome.points, picture))
    if lesson.is_animated:
        st.plotly_chart(picture.figures[0], key="plane-training", config=_CONFIG)
        return
    for side, column, figure in zip(
        ("before", "after"), st.columns(2, gap="small"), picture.figures, strict=True
    ):
        key = f"plane-{side}"
        on_select: Any = partial(_choose_point, key) if lesson.is_clickable else "ignore"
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
    classes = [Key("dot", colours[rank], Markup(label(names[rank]))) for rank in ranks]
    return render_template("plane_key.html", classes=classes, keys=picture.keys)


def _counts_table(outcome: Outcome, *, is_narrow: bool) -> str:
    fate = outcome.mapped.fate
    columns = {
        "before": counts.counts_before(fate),
        "after": counts.counts_after(fate),
        "control": counts.counts_after(outcome.control),
    }
    return measures_html(columns, counts.MEANINGS, is_wide=not is_narrow)
