"""The visitor's scene: kept in the workspace, and mirrored in the page's address."""

import time
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from lm3l.app.shell.frame import page_path
from lm3l.app.shell.sessions import workspace
from lm3l.app.shell.workspace import Workspace
from lm3l.core.text import listed, quoted
from lm3l.playground.links import read_scene, write_scene
from lm3l.playground.points import Points, chosen_columns, table_points
from lm3l.playground.scene import OWN_TABLE, Scene
from lm3l.preprocessing.sources import samples

_MARK_DIGITS = 10
_MOST_IN_FLIGHT, _FLIGHT_SECONDS = 200, 3.0


def current_scene(space: Workspace) -> Scene:
    """The scene to draw: that of a link, if one has arrived. It is written to the address."""
    query, kept = st.query_params.to_dict(), space.state.playground
    scene = kept.scene
    if _is_link(space, query):
        scene, kept.digest = read_scene(query), None
        if scene.data == OWN_TABLE and scene.sample not in (None, space.study.source.name):
            space.switch_to(str(scene.sample))
    scene = kept.scene = _for_the_loaded_table(space, scene)
    address = write_scene(scene)
    if query and address != kept.address:
        kept.replaced = [*kept.replaced, (time.monotonic(), kept.address)][-_MOST_IN_FLIGHT:]
    kept.address = address
    if address != query:
        st.query_params.from_dict(address)
    return scene


def _is_link(space: Workspace, query: dict[str, str]) -> bool:
    """Whether the visitor went to this address, and did not just move a control or come back.

    A rerun that set out before the latest address reached the browser still brings an older one.
    """
    kept = space.state.playground
    if not query or space.widgets.was_changed:
        return False
    if query == kept.address:
        return kept.scene.data == OWN_TABLE and kept.digest != space.study.dataset.digest
    now = time.monotonic()
    return not any(old == query and now - when < _FLIGHT_SECONDS for when, old in kept.replaced)


def warn_of_other_points(scene: Scene, points: Points) -> None:
    """Say so if the table, as it is set up here, does not give the points of a link."""
    if scene.check not in (None, points.digest):
        target = f", with {quoted(scene.target)} as the target" if scene.target else ""
        st.warning(
            "**These are not the points that the link was made on.** It showed "
            f"{listed([name for name in (scene.x, scene.y) if name])}{target}. Make the sender's "
            "choices on Data and come back, or pick other features here."
        )


def awaits_a_file(space: Workspace, scene: Scene) -> bool:
    """Whether the scene is of somebody's upload, which must not be drawn on another table."""
    if scene.data != OWN_TABLE or scene.sample or space.state.playground.digest is not None:
        return False
    if scene.file:
        return scene.file != _mark_of(space)
    # An older link has no mark, and only names its two features.
    return not {scene.x, scene.y} - {None} <= set(space.study.dataset.encoder.names)


def ask_for_the_file(scene: Scene) -> None:
    features = listed([name for name in (scene.x, scene.y) if name])
    st.warning(
        f"**This link shows {features} from a table that you have not loaded.** Get the same file "
        "from whoever sent the link, upload it on Data, and come back: the scene will be waiting."
    )
    with st.container(horizontal=True):
        st.page_link(page_path("data"), label="Go to Data")
        start_afresh = partial(change, sample=None, file=None, x=None, y=None)
        st.button("Use the table that is loaded instead", on_click=start_afresh)


def change(**changes: Any) -> None:
    kept = workspace().state.playground
    kept.scene = kept.scene.changed(**changes)


def _for_the_loaded_table(space: Workspace, scene: Scene) -> Scene:
    if scene.data != OWN_TABLE:
        return replace(scene, sample=None, file=None, x=None, y=None, target=None, check=None)
    if awaits_a_file(space, scene):
        return scene
    dataset, name = space.study.dataset, space.study.source.name
    kept = space.state.playground
    if kept.digest not in (None, dataset.digest):
        # Those numbers now mean other rows.
        scene = replace(scene, point=None, relabel=(), check=None)
    check = table_points(dataset, scene).digest
    if scene.check not in (None, check):
        return scene  # As it was sent, until the table is set up for it.
    kept.digest = dataset.digest
    x, y, *_ = [*(dataset.encoder.names[at] for at in chosen_columns(dataset, scene)), None]
    sample, file = (name, None) if name in samples() else (None, _mark_of(space))
    return replace(scene, sample=sample, file=file, x=x, y=y, target=dataset.target, check=check)


def _mark_of(space: Workspace) -> str:
    return space.study.table.digest[:_MARK_DIGITS]
