"""The visitor's scene: kept in the workspace, and mirrored in the page's address."""

from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from lm3l.app.shell.frame import page_path
from lm3l.app.shell.sessions import workspace
from lm3l.app.shell.workspace import Workspace
from lm3l.core.text import listed
from lm3l.playground.links import read_scene, write_scene
from lm3l.playground.points import chosen_columns
from lm3l.playground.scene import OWN_TABLE, Scene
from lm3l.preprocessing.sources import samples

_MARK_DIGITS = 10


def current_scene(space: Workspace) -> Scene:
    """An address that we did not write is a link. An empty one is a return from another page."""
    query, kept = st.query_params.to_dict(), space.state.playground
    scene = kept.scene
    if query and query != kept.address:
        scene, kept.digest = read_scene(query), None
        if scene.data == OWN_TABLE and scene.sample not in (None, space.study.source.name):
            space.switch_to(str(scene.sample))
    scene = kept.scene = _for_the_loaded_table(space, scene)
    address = kept.address = write_scene(scene)
    if address != query:
        st.query_params.from_dict(address)
    return scene


def awaits_a_file(space: Workspace, scene: Scene) -> bool:
    """For a link to somebody's upload, which must not be drawn on another table."""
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
        return replace(scene, sample=None, file=None, x=None, y=None)
    if awaits_a_file(space, scene):
        return scene
    dataset, name = space.study.dataset, space.study.source.name
    if space.state.playground.digest not in (None, dataset.digest):
        scene = replace(scene, point=None, relabel=())  # Those numbers now mean other rows.
    space.state.playground.digest = dataset.digest
    x, y, *_ = [*(dataset.encoder.names[at] for at in chosen_columns(dataset, scene)), None]
    sample, file = (name, None) if name in samples() else (None, _mark_of(space))
    return replace(scene, sample=sample, file=file, x=x, y=y)


def _mark_of(space: Workspace) -> str:
    return space.study.table.digest[:_MARK_DIGITS]
