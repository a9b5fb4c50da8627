"""The controls of each lesson, and of the data."""

from collections.abc import Callable, Sequence
from typing import Any

import streamlit as st

from lm3l.classifiers.registry import CLASSIFIERS
from lm3l.data.dataset import Dataset
from lm3l.playground.points import Points
from lm3l.playground.presets import PRESETS
from lm3l.playground.scene import MOST_POINTS, OWN_TABLE, RANGES, Scene
from lm3l.playground.texts import LESSONS
from lm3l.playground.triplets import anchor_at
from lm3l.present.wording import SETTING_NAMES
from lm3l.ui.playground.address import change
from lm3l.ui.shell.mirrors import mirror

_RATES = [float(f"{digit}e{power}") for power in range(-6, 0) for digit in (1, 3)] + [1.0]
_MARGINS = [0.0, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0]
_ENTRIES = {
    "b11": ("B₁₁", "How much of the first feature is taken from itself."),
    "b12": ("B₁₂", "How much of the second feature is taken from the first."),
    "b21": ("B₂₁", "How much of the first feature is taken from the second."),
    "b22": ("B₂₂", "How much of the second feature is taken from itself."),
}


def _control(widget: Callable[..., Any], label: str, field: str, value: Any, **more: Any) -> None:
    mirror(widget, label, f"scene-{field}", value, lambda new: change(**{field: new}), **more)


def _slider(scene: Scene, field: str, label: str, meaning: str, **more: Any) -> None:
    low, high = RANGES[field]
    value = scene.noise_in_use if field == "noise" else getattr(scene, field)
    _control(st.slider, label, field, value, min_value=low, max_value=high, help=meaning, **more)


def _stops(scene: Scene, field: str, stops: Sequence[float], meaning: str) -> None:
    value = getattr(scene, field)  # A link may hold a value between the stops.
    more = {"options": sorted({*stops, value}), "format_func": "{:g}".format, "help": meaning}
    _control(st.select_slider, SETTING_NAMES[field], field, value, **more)


def _pair() -> Any:
    return st.container(horizontal=True, gap="medium")


def lesson_picker(scene: Scene) -> None:
    titles = {name: f"{at} {lesson.title}" for at, (name, lesson) in enumerate(LESSONS.items(), 1)}
    with st.container(horizontal=True, vertical_alignment="center", key="lesson-bar"):
        _control(
            st.segmented_control,
            "Lesson",
            "lesson",
            scene.lesson,
            options=list(titles),
            format_func=titles.get,
            required=True,
            label_visibility="collapsed",
        )
        meaning = "Enlarges the type and hides the prose, for a projector."
        _control(st.toggle, "Presentation", "present", scene.present, help=meaning)


def lesson_controls(scene: Scene, points: Points) -> None:
    if scene.lesson == "pairs":
        _class_picker(scene, points, _point_picker(scene, points, "Point"))
    elif scene.lesson == "rotation":
        _slider(scene, "angle", "Rotation θ", "How far the plane is turned.", format="%d°")
    elif scene.lesson == "m-matrix":
        _matrix_sliders(scene, points)
    elif scene.lesson == "triplets":
        with _pair():
            _triplet_picker(scene, points, _point_picker(scene, points, "Anchor"))
        _loss_sliders(scene)
    else:
        if scene.lesson == "classify":
            _classifier_picker(scene)
        else:
            meaning = "How large the first steps are; the rate then adapts by itself."
            _stops(scene, "eta0", _RATES, meaning)
        _loss_sliders(scene)


def data_controls(scene: Scene, dataset: Dataset) -> None:
    titles = {name: preset.title for name, preset in PRESETS.items()}
    titles[OWN_TABLE] = "The loaded table"
    meaning = "Made-up points, or two features of the table on the Data page."
    more = {"options": list(titles), "format_func": titles.get, "help": meaning}
    # In the label, because a presentation hides the notices.
    is_sampled = scene.data == OWN_TABLE and len(dataset) > MOST_POINTS
    label = f"Data: {MOST_POINTS} of {len(dataset):,} rows" if is_sampled else "Data"
    _control(st.selectbox, label, "data", scene.data, **more)
    if scene.data == OWN_TABLE:
        names = dataset.encoder.names
        _feature_picker(scene, "x", "Across", names)
        if scene.y is not None:
            _feature_picker(scene, "y", "Up", [name for name in names if name != scene.x])
    else:
        with _pair():
            _slider(scene, "size", "Size", "How many points there are.", step=10)
            _slider(scene, "classes", "Classes", "How many ordered classes there are.")
    with _pair():
        if scene.data != OWN_TABLE:
            meaning = "The chance that a point is given a wrong class."
            _slider(scene, "noise", "Noise", meaning, step=5, format="%d%%")
        meaning = "Fixes the random choices, so that the same seed gives the same scene."
        low, high = RANGES["seed"]
        more = {"min_value": low, "max_value": high, "help": meaning}
        _control(st.number_input, "Seed", "seed", scene.seed, **more)


def _feature_picker(scene: Scene, field: str, label: str, names: list[str]) -> None:
    meaning = "The feature on this axis."
    _control(st.selectbox, label, field, getattr(scene, field), options=names, help=meaning)


def _point_picker(scene: Scene, points: Points, label: str) -> int:
    row = points.chosen(scene.point)
    meaning = "Click a point in either plane, or give its number here."
    more = {"min_value": 1, "max_value": len(points.y), "help": meaning}
    _control(st.number_input, label, "point", row + 1, **more)
    return row


def _class_picker(scene: Scene, points: Points, row: int) -> None:
    def relabel(rank: int) -> None:
        edits = dict(scene.relabel) | {row + 1: rank + 1}
        if rank == points.given_y[row]:
            del edits[row + 1]
        change(relabel=tuple(sorted(edits.items())), point=row + 1)

    mirror(
        st.selectbox,
        "Its class",
        "scene-class",
        int(points.y[row]),
        relabel,
        options=range(len(points.class_names)),
        format_func=points.class_names.__getitem__,
        help="Changes the class in the Playground only. The lowest is listed first.",
    )
    st.button("Undo class changes", on_click=lambda: change(relabel=()), disabled=not scene.relabel)


def _matrix_sliders(scene: Scene, points: Points) -> None:
    meaning = "What each feature is multiplied by. It must stay above ρ(B)."
    _slider(scene, "s", "Scale s", meaning, step=0.01)
    for output, fields in enumerate((("b11", "b12"), ("b21", "b22"))):
        with _pair():
            for source, field in enumerate(fields):
                is_barred = bool(points.directions[output] > points.directions[source])
                _slider(scene, field, *_ENTRIES[field], step=0.05, disabled=is_barred)


def _triplet_picker(scene: Scene, points: Points, row: int) -> None:
    total = len(anchor_at(points, row, scene.settings).triplets)
    meaning = "Which triplet has its margin drawn. The worst comes first."
    more = {"min_value": 1, "max_value": max(1, total), "help": meaning, "disabled": not total}
    value = scene.triplet if scene.triplet <= total else 1
    _control(st.number_input, "Triplet", "triplet", value, **more)


def _loss_sliders(scene: Scene) -> None:
    meaning = "How much farther a point of a distant class should lie than a near one."
    _stops(scene, "margin", _MARGINS, meaning)
    _slider(scene, "k", SETTING_NAMES["n_neighbors"], "How many nearby points each learns from.")


def _classifier_picker(scene: Scene) -> None:
    _control(
        st.selectbox,
        "Classifier",
        "classifier",
        scene.classifier,
        options=list(CLASSIFIERS),
        format_func=lambda name: CLASSIFIERS[name].title,
        help=CLASSIFIERS[scene.classifier].about,
    )
