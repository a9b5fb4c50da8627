"""The visitor's scene: kept in the workspace, and mirrored in the page's address."""

from dataclasses import replace
from typing import Any

import streamlit as st

from lm3l.data.samples import samples
from lm3l.playground.links import read_scene, write_scene
from lm3l.playground.points import chosen_columns
from lm3l.playground.scene import OWN_TABLE, Scene
from lm3l.ui.shell.sessions import workspace
from lm3l.ui.shell.workspace import Workspace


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


def change(**changes: Any) -> None:
    kept = workspace().state.playground
    kept.scene = kept.scene.changed(**changes)


def _for_the_loaded_table(space: Workspace, scene: Scene) -> Scene:
    if scene.data != OWN_TABLE:
        return replace(scene, sample=None, x=None, y=None)
    dataset, name = space.study.dataset, space.study.source.name
    if space.state.playground.digest not in (None, dataset.digest):
        scene = replace(scene, point=None, relabel=())  # Those numbers now mean other rows.
    space.state.playground.digest = dataset.digest
    x, y, *_ = [*(dataset.encoder.names[at] for at in chosen_columns(dataset, scene)), None]
    return replace(scene, sample=name if name in samples() else None, x=x, y=y)
