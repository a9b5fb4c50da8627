"""The Data page's features: a grid of roles and evidence, and the frontier of criteria."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from lm3l.app.shell.mirrors import mirror, remembered
from lm3l.app.shell.waiting import result_of
from lm3l.app.shell.widgets import chart
from lm3l.app.shell.workspace import Workspace
from lm3l.core.text import counted
from lm3l.io.table import Column, Kind, folded
from lm3l.order.frontier import LEAST_COVERAGE
from lm3l.plotting.agreement import frontier_figure
from lm3l.plotting.style import AFTER
from lm3l.preprocessing.codes import with_codes_as_gaps
from lm3l.preprocessing.evidence import Evidence, Finding
from lm3l.preprocessing.proposals import frontier_of
from lm3l.preprocessing.schema import Role, Schema

_ROLES = (
    "**Direct**: more of it should never lower the class. **Inverse**: more of it should never "
    "raise it. **Non-monotonic**: it only counts toward the distance between rows. Double-click a "
    "role to change it, and click a heading to sort."
)
_DROPPED = " A gap in any feature that is not ignored drops its row, and so changes the counts."
_ALL, _CRITERIA, _PROPOSED = "All", "Criteria", "As proposed"
_ROLE_NAMES = {role.capitalize(): role for role in Role}
_ROW_HEIGHT, _MOST_ROWS_IN_VIEW = 32, 13
_LEAST_SPARKLINE_SPAN = 0.5  # Of the classes, so that noise is not blown up into a trend.
_COLUMNS = {
    "Feature": st.column_config.TextColumn(width=230),
    "Role": st.column_config.SelectboxColumn(options=list(_ROLE_NAMES), required=True, width=125),
    "Criterion": st.column_config.CheckboxColumn(help="Rows are compared on the ticked features."),
    "Mean class": st.column_config.LineChartColumn(
        help="Along the feature, from its lowest values to its highest.",
        y_min=0,
        y_max=1,
        color=AFTER,
        width=100,
    ),
    "Correlation": st.column_config.NumberColumn(
        help="The rank correlation with the class, by itself.", format="%+.2f"
    ),
    "Gaps": st.column_config.NumberColumn(format="localized"),
    "What the data suggests": st.column_config.TextColumn(width=350),
    "Values": st.column_config.TextColumn(help="An ordered column's levels run lowest first."),
}


def mark_features(space: Workspace) -> None:
    draft = space.draft
    has_gaps = bool(draft.schema.missing) or any(column.gaps for column in draft.table.columns)
    st.caption(_ROLES + _DROPPED if has_gaps and draft.schema.gap_handling == "dropped" else _ROLES)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        frame = _matching(features_frame(space))
        _bulk_edit(space, frame["Feature"].tolist())
    if frame.empty:
        st.caption("No feature matches.")
        return
    key = _grid_key(space, frame)
    st.data_editor(
        frame,
        key=key,
        on_change=partial(_take_edits, space, key, frame),
        hide_index=True,
        column_config=_COLUMNS,
        disabled=[name for name in frame if name not in ("Role", "Criterion")],
        placeholder="",
        row_height=_ROW_HEIGHT,
        height=38 + _ROW_HEIGHT * min(len(frame), _MOST_ROWS_IN_VIEW),
    )
    if space.messages.grid_refusal:
        st.warning(space.messages.grid_refusal)
        space.messages.grid_refusal = ""


def features_frame(space: Workspace) -> pd.DataFrame:
    """List the features with their evidence in the file's order, so that no edit moves a row."""
    draft = space.draft
    schema, evidence = draft.schema, space.evidence_on(draft)
    criteria, curves = schema.criteria_in_use, _sparklines(evidence)
    rows = [
        (
            column.name,
            schema.roles[column.name].capitalize(),
            column.name in criteria,
            curves.get(column.name),
            found.correlation if found else None,
            column.gaps,
            f"{found.suggested.capitalize()}: {found.reason}".replace("`", "") if found else "",
            " < ".join(schema.levels.get(column.name, ())) or _contents(column),
        )
        for column in with_codes_as_gaps(draft.table, schema.missing).columns
        for found in [evidence.get(column.name)]
        if column.name != schema.target
    ]
    return pd.DataFrame(rows, columns=list(_COLUMNS)).astype({"Correlation": float})


def _sparklines(evidence: Mapping[str, Evidence]) -> dict[str, list[float]]:
    """Put the features' curves on one scale, but for leaks, which would flatten the rest."""
    curves = {name: found for name, found in evidence.items() if found.mean_classes}
    fair = [h for e in curves.values() if e.finding is not Finding.LEAK for h in e.mean_classes]
    low, high = min(fair, default=0), max(fair, default=1)
    room = max(0, _LEAST_SPARKLINE_SPAN - (high - low)) / 2
    ends = [low - room, high + room]
    return {name: np.interp(e.mean_classes, ends, [0, 1]).tolist() for name, e in curves.items()}


def _contents(column: Column) -> str:
    words = f"{counted(len(column.levels), 'word')}, in no order"
    return {Kind.NUMBER: "numbers", Kind.DATE: "dates"}.get(column.kind, words)


def _matching(frame: pd.DataFrame) -> pd.DataFrame:
    meaning = "Part of a name, or of what the data suggests, such as “names” or “no clear”."
    wanted = remembered(st.text_input, "Search", "feature-search", "", help=meaning, width=240)
    kinds = [_ALL, _CRITERIA, *_ROLE_NAMES]
    kind = remembered(st.selectbox, "Show", "feature-kind", _ALL, options=kinds, width=170)
    text = (frame["Feature"] + " " + frame["What the data suggests"]).map(folded).astype("str")
    is_of_kind = (
        frame["Criterion"] if kind == _CRITERIA else (frame["Role"] == kind) | (kind == _ALL)
    )
    return frame[text.str.contains(folded(wanted), regex=False) & is_of_kind]


def _bulk_edit(space: Workspace, names: list[str]) -> None:
    def leave_to_proposals(schema: Schema) -> Schema:
        return schema.proposing(roles=tuple(dict.fromkeys([*schema.proposed.roles, *names])))

    label = f"Mark the {counted(len(names), 'feature')} shown as…"
    key = f"bulk-role-{space.draft.table.digest[:8]}"  # So that a late click misses the next table.
    choice = st.menu_button(label, [*_ROLE_NAMES, _PROPOSED], key=key, disabled=not names)
    if choice:
        roles = dict.fromkeys(names, _ROLE_NAMES.get(choice, Role.IGNORE))
        space.edit(leave_to_proposals if choice == _PROPOSED else lambda now: now.with_roles(roles))
        st.rerun()


def _news(
    edits: Mapping[int, Mapping[str, Any]], frame: pd.DataFrame, heading: str
) -> dict[str, Any]:
    """Pick out the edits that change a cell, as the browser sends every edit that it has seen."""
    return {
        frame["Feature"].iloc[row]: cells[heading]
        for row, cells in edits.items()
        if cells.get(heading) not in (None, frame[heading].iloc[row])
    }


def _grid_key(space: Workspace, frame: pd.DataFrame) -> str:
    """Name the grid. It keeps its key, and so its sorting, until an old edit would mislead."""
    stem = f"grid-{hash((space.draft.table.digest, *frame['Feature']))}"
    edition = space.widgets.grid_edition
    edits = st.session_state.get(f"{stem}-{edition}", {}).get("edited_rows", {})
    if _news(edits, frame, "Role") or _news(edits, frame, "Criterion"):
        edition = space.widgets.grid_edition = edition + 1
    return f"{stem}-{edition}"


def _take_edits(space: Workspace, key: str, frame: pd.DataFrame) -> None:
    edits = st.session_state[key]["edited_rows"]
    roles = {name: _ROLE_NAMES[role] for name, role in _news(edits, frame, "Role").items()}
    edit_features(space, roles, _news(edits, frame, "Criterion"))


def edit_features(space: Workspace, roles: Mapping[str, Role], ticks: Mapping[str, bool]) -> None:
    schema = space.draft.schema.with_roles(roles)
    if ticks:
        named = [n for n in dict.fromkeys([*schema.criteria_in_use, *ticks]) if ticks.get(n, True)]
        if not named:
            space.messages.grid_refusal = "The order needs a criterion; tick another one first."
            return
        schema = _with_directions(schema, named, space.evidence_on(space.draft)).with_criteria(
            named
        )
    space.edit(lambda _: schema)


def _with_directions(schema: Schema, names: list[str], evidence: Mapping[str, Evidence]) -> Schema:
    lacking = [
        name
        for name in names
        if not schema.roles[name].direction and not (evidence and name in schema.proposed.roles)
    ]
    return schema.with_roles(
        {n: evidence[n].if_criterion if evidence else Role.DIRECT for n in lacking}
    )


def choose_criteria(space: Workspace) -> None:
    table, schema = space.draft.table, space.draft.schema
    if space.state.unusable or len(schema.monotone) < 2:
        st.caption("There is a choice of criteria once two features are direct or inverse.")
        return
    found = result_of(
        "frontier",
        space.study.dataset.key,
        lambda: frontier_of(table, schema),
        doing="Tracing the frontier",
        patience=3,
    )
    if found is None:
        return
    names, frontier = found
    steps = len(schema.criteria_in_use)
    is_on_frontier = set(names[:steps]) == set(schema.criteria_in_use)
    controls, picture = st.columns([2, 3], gap="large")
    with controls:
        st.markdown(
            "One row is better than another if it is at least as good on every **criterion**. Few "
            "criteria rank many pairs, and more of those clash; many criteria rank almost none."
        )
        mirror(
            st.select_slider,
            "Number of criteria",
            "criteria",
            steps,
            lambda steps: space.edit(lambda now: now.with_proposed_criteria(steps)),
            options=range(1, len(names) + 1),
            help="Takes the features from the top of the plot down.",
        )
        estimate = (
            " The plot is estimated from a sample of the pairs." if frontier.is_sampled else ""
        )
        st.caption(
            f"The proposal is {frontier.proposed}: the strictest order that ranks "
            f"{LEAST_COVERAGE:.0%} of the pairs, or else the one that ranks most.{estimate} "
            + ("Or tick your own under Features." if is_on_frontier else "Yours are not on it.")
        )
        st.button(
            "Go back to the proposal",
            on_click=space.edit,
            args=(Schema.with_proposed_criteria,),
            disabled=is_on_frontier and steps == frontier.proposed,
        )
    with picture:
        chart(
            frontier_figure(names, frontier, steps if is_on_frontier else None),
            "frontier",
            toolbar=False,
        )
