"""The visitor's scene: kept in the workspace, and mirrored in the page's address."""

from dataclasses import replace
from typing import Any

import streamlit as st

from lm3l.data.samples import samples
from lm3l.playground.points import chosen_columns
from lm3l.playground.scene import OWN_TABLE, Scene, read_scene, write_scene
from lm3l.ui.shell.workspace import Workspace, workspace

_SCENE, _ADDRESS, _TABLE = "playground-scene", "playground-address", "playground-table"


def current_scene(space: Workspace) -> Scene:
    """An address that we did not write is a link. An empty one is a return from another page."""
    query, choices = st.query_params.to_dict(), space.choices
    scene: Scene = choices.get(_SCENE, Scene())
    if query and query != choices.get(_ADDRESS):
        scene = read_scene(query)
        choices.pop(_TABLE, None)
        if scene.data == OWN_TABLE and scene.sample not in (None, space.study.source.name):
            space.switch_to(str(scene.sample))
    scene = choices[_SCENE] = _for_the_loaded_table(space, scene)
    address = choices[_ADDRESS] = write_scene(scene)
    if address != query:
        st.query_params.from_dict(address)
    return scene


def change(**changes: Any) -> None:
    choices = workspace().choices
    choices[_SCENE] = choices[_SCENE].changed(**changes)


def _for_the_loaded_table(space: Workspace, scene: Scene) -> Scene:
    if scene.data != OWN_TABLE:
        return replace(scene, sample=None, x=None, y=None)
    dataset, name = space.study.dataset, space.study.source.name
    if space.choices.get(_TABLE, dataset.digest) != dataset.digest:
        scene = replace(scene, point=None, relabel=())  # Those numbers now mean other rows.
    space.choices[_TABLE] = dataset.digest
    x, y, *_ = [*(dataset.encoder.names[at] for at in chosen_columns(dataset, scene)), None]
    return replace(scene, sample=name if name in samples() else None, x=x, y=y)
