"""A lesson's result, sized for the visitor's window: its headline, planes, key and counts."""

from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import streamlit as st
from markupsafe import Markup

from lm3l.app.playground.controls import change
from lm3l.app.shell.waiting import result_of
from lm3l.playground import maps
from lm3l.playground.lesson import Key, Picture
from lm3l.playground.lessons import LESSONS
from lm3l.playground.maps import Outcome
from lm3l.playground.plane import Look
from lm3l.playground.points import Points, preset_points
from lm3l.playground.scene import OWN_TABLE, Scene
from lm3l.plotting.style import class_colours, label
from lm3l.preprocessing.dataset import Dataset
from lm3l.present.markup import measures_html, render_template

_USUAL = {"width": 1280, "height": 720}
_PHONE_WIDTH = 760  # As in style.css.
_REPORT_SIZE = """
export default function ({ data, setStateValue }) {
  const report = () => {
    const round = (pixels) => 40 * Math.floor(pixels / 40);
    const size = { width: round(window.innerWidth), height: round(window.innerHeight) };
    // A phone's height changes whenever its keyboard or address bar slides in.
    const grew = size.height !== data.height && size.width >= data.phone;
    if (size.width !== data.width || grew) setStateValue("size", size);
  };
  let timer;
  const reportSoon = () => { clearTimeout(timer); timer = setTimeout(report, 300); };
  report();
  window.addEventListener("resize", reportSoon);
  return () => { clearTimeout(timer); window.removeEventListener("resize", reportSoon); };
}
"""
_SHARED_SCENES = 64
_MOST_CLASSES_IN_KEY = 7
_CONFIG = {"displayModeBar": False, "doubleClick": False, "showTips": False}


def dress(scene: Scene) -> Look:
    """Add the page's styles, and return the size of its figures."""
    width, height = _window_size()
    is_narrow = width < _PHONE_WIDTH
    zoom = max(1.0, min(width / _USUAL["width"], height / _USUAL["height"], 3))
    sheets = ["style.css", "presentation.css"] if scene.present else ["style.css"]
    rules = "".join(Path(__file__).with_name(name).read_text(encoding="utf-8") for name in sheets)
    st.html(f"<style>:root {{--zoom: {zoom:.3f}}} {rules}</style>")
    if is_narrow:
        return Look(320, 14, is_narrow=True)
    moves = LESSONS[scene.lesson].is_animated
    if scene.present:
        around, least = (192, 420) if moves else (330, 260)
        return Look(max(least, round(min(height, 0.65 * width) - around * zoom)), round(17 * zoom))
    return Look(round(min(zoom, 1.15) * (455 if moves else 320)), 14)


def _window_size() -> tuple[int, int]:
    reported = (st.session_state.get("window") or {}).get("size") or _USUAL
    size = {name: int(reported[name]) for name in _USUAL}
    reporter = st.components.v2.component("window_size", js=_REPORT_SIZE)
    reporter(key="window", data=size | {"phone": _PHONE_WIDTH}, on_size_change=lambda: None)
    return size["width"], size["height"]


@lru_cache(maxsize=_SHARED_SCENES)
def _preset_outcome(scene: Scene) -> Outcome:
    """Work out a made-up scene once for all visitors, as a class opens one link together."""
    return LESSONS[scene.lesson].work_out(preset_points(scene), scene)


def outcome_of(dataset: Dataset, scene: Scene, points: Points) -> Outcome | None:
    """Work out the scene. A table's result stays among the visitor's own jobs."""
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
        "before": maps.counts_before(fate),
        "after": maps.counts_after(fate),
        "control": maps.counts_after(outcome.control),
    }
    return measures_html(columns, maps.MEANINGS, is_wide=not is_narrow)
