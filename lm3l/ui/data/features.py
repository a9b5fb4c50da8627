"""One row for each feature: its role, and what the data says about it."""

from dataclasses import replace

import numpy as np
import streamlit as st

from lm3l.errors import InputError, counted, quoted
from lm3l.plots.style import AFTER
from lm3l.tables.columns import word_column
from lm3l.tables.dataset import feature_values
from lm3l.tables.evidence import MOST_ROWS, Evidence, gather_evidence
from lm3l.tables.schema import Role, is_identifier
from lm3l.tables.table import Column, Kind
from lm3l.ui.data.target import level_order
from lm3l.ui.mirrors import mirror, remembered
from lm3l.ui.state import Draft, Workspace
from lm3l.ui.waiting import result_of
from lm3l.ui.widgets import notes

_PER_PAGE = 20
_WIDTHS = [2.6, 4.4, 1.3, 3.7]
_ROLES = (
    "**Direct**: more of it should never lower the class. **Inverse**: more of it should never "
    "raise the class. **Non-monotonic**: it counts toward the distance between rows but not toward "
    "their order, so it gives the same counts as an ignored feature."
)


def mark_features(space: Workspace) -> None:
    draft = space.draft
    st.subheader("Features", anchor=False)
    st.caption(_ROLES)
    evidence = result_of(
        "evidence",
        (draft.table.digest, repr(replace(draft.schema, roles={}, fill_gaps=False, edits=()))),
        lambda: _evidence(draft),
        doing="Looking for trends",
    )
    columns = [column for column in draft.table.columns if column.name != draft.schema.target]
    with st.container(key="feature-headings"):
        headings = ("Feature", "Role", "Mean class", "What the data suggests")
        for cell, heading in zip(st.columns(_WIDTHS), headings, strict=True):
            cell.caption(heading)
    for column in _shown(columns):
        _feature_row(space, column, (evidence or {}).get(column.name))

    suggested = {c.name: evidence[c.name].suggested for c in columns} if evidence else {}
    st.button(
        "Use the suggested roles",
        on_click=lambda: space.edit(lambda now: replace(now, roles={**now.roles, **suggested})),
        disabled=all(draft.schema.roles[name] is role for name, role in suggested.items()),
        help="The data only hints at a role; what you know of the subject comes first.",
    )
    if len(draft.table) > MOST_ROWS:
        st.caption(f"Trends come from a random {MOST_ROWS:,} rows; the counts use every row.")


def choose_gap_handling(space: Workspace) -> None:
    draft = space.draft
    if any(column.gaps for column in draft.table.columns if column.name != draft.schema.target):
        mirror(
            st.toggle,
            "Fill gaps instead of dropping their rows",
            "fill-gaps",
            draft.schema.fill_gaps,
            lambda fill: space.edit(lambda now: replace(now, fill_gaps=fill)),
            help="A gap gets its column's median, or its commonest category.",
        )
    if not space.unusable:
        notes(space.study.dataset.notices)


def _evidence(draft: Draft) -> dict[str, Evidence]:
    try:
        return gather_evidence(draft.table, draft.schema)
    except InputError:  # The target is not usable yet, which the page already says.
        return {}


def _shown(columns: list[Column]) -> list[Column]:
    if len(columns) <= _PER_PAGE:
        return columns
    first = remembered(
        st.selectbox,
        "Features shown",
        "feature-page",
        0,
        options=range(0, len(columns), _PER_PAGE),
        format_func=lambda at: f"{at + 1} to {min(at + _PER_PAGE, len(columns))} of {len(columns)}",
        width=220,
    )
    return columns[first : first + _PER_PAGE]


def _feature_row(space: Workspace, column: Column, evidence: Evidence | None) -> None:
    draft = space.draft
    role = draft.schema.roles[column.name]
    with st.container(key=f"feature-{draft.table.names.index(column.name)}", gap="xsmall"):
        name, control, trend, suggestion = st.columns(_WIDTHS, vertical_alignment="center")
        gaps = counted(column.gaps, "gap") if column.gaps else "no gaps"
        name.markdown(f"{quoted(column.name)}  \n:small[:gray[{_contents(column)}, {gaps}]]")
        with control:
            mirror(
                st.segmented_control,
                f"Role of {quoted(column.name)}",
                f"role-{column.name}",
                role.value,
                lambda new: space.edit(lambda now: now.with_role(column.name, Role(new))),
                options=[role.value for role in Role],
                format_func=str.capitalize,
                required=True,
                label_visibility="collapsed",
            )
        if evidence:
            if len(evidence.mean_classes) > 1:
                trend.image(_sparkline(evidence.mean_classes), width=84)
            rank = (
                ""
                if evidence.correlation is None
                else f" Rank correlation by itself: {evidence.correlation:+z.2f}."
            )
            suggestion.caption(f"**{evidence.suggested.capitalize()}**: {evidence.reason}.{rank}")
        if role is not Role.IGNORE:
            _under_the_row(space, column, role, evidence)


def _under_the_row(space: Workspace, column: Column, role: Role, evidence: Evidence | None) -> None:
    draft = space.draft
    is_ordered = column.name in draft.schema.levels
    if column.kind is Kind.WORDS:
        if is_ordered or role.direction or not is_identifier(draft.table, column):
            with st.columns([_WIDTHS[0], sum(_WIDTHS[1:])])[1]:
                optional = "" if is_ordered or role.direction else " (if they have an order)"
                level_order(space, column, f"Levels, lowest first{optional}")
    elif column.faults and column.faults.flag == "--ignore" and column.text.nunique() <= 20:
        # Such as 2, 3, 4, "5 or more": numbers and words that make one scale.
        with st.columns([_WIDTHS[0], sum(_WIDTHS[1:])])[1]:
            level_order(space, word_column(column.name, column.text), "Or order them as levels")
    if draft.problem:
        try:
            feature_values(column, draft.schema)
        except InputError as problem:
            st.error(str(problem))
    if evidence and evidence.contradicts(role):
        st.warning(f"{quoted(column.name)} is marked {role}, but in this table {evidence.reason}.")


def _contents(column: Column) -> str:
    return {Kind.NUMBER: "numbers", Kind.DATE: "dates"}.get(
        column.kind, counted(len(column.levels), "level")
    )


def _sparkline(heights: tuple[float, ...]) -> str:
    """Every feature on one scale, from the lowest class to the highest, so that flat looks flat."""
    across = np.linspace(3, 81, len(heights))
    points = " ".join(f"{x:.1f},{33 - 30 * y:.1f}" for x, y in zip(across, heights, strict=True))
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 84 36">'
        '<rect width="84" height="36" rx="4" fill="#808080" fill-opacity="0.1"/>'
        f'<polyline points="{points}" fill="none" stroke="{AFTER}" stroke-width="2"/></svg>'
    )
