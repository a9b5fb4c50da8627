"""What stands in for the result while a slow fit runs. It is never saved or exported."""

from functools import partial

import streamlit as st

from lm3l.app.shell.runs import current_run
from lm3l.app.shell.waiting import result_of
from lm3l.app.shell.workspace import Workspace
from lm3l.evaluation.preview import Preview, make_preview, needs_preview
from lm3l.evaluation.runs import Run
from lm3l.present import wording
from lm3l.present.markup import measures_html

_COUNTS = (wording.COMPARABLE, wording.CLASHING)  # A sample's would pass for the table's.


def run_or_preview(space: Workspace) -> Run | None:
    """Without the run yet, it draws a preview and the progress."""
    study = space.study
    dataset, settings = study.dataset, study.settings
    if study.runs_with_current_settings() or not needs_preview(dataset, settings):
        return current_run(space)
    preview_area = st.container()
    # The full fit waits for this, so that the two do not share the cores.
    preview = result_of(
        "preview",
        (dataset.key, settings),
        partial(make_preview, dataset, settings),
        doing="Previewing",
        patience=2,
    )
    if preview is None:
        return None
    run = current_run(space, behind_a_preview=True)
    if run is None:
        with preview_area:
            _show(preview, len(dataset))
    return run


def _roughly(figure: str) -> str:
    return figure if figure == wording.UNDEFINED else f"≈ {figure}"


def _show(preview: Preview, rows: int) -> None:
    run, asked = preview.run, preview.settings
    cut = f", and {run.settings.epochs:,} of {asked.epochs:,} epochs" * (run.settings != asked)
    st.warning(
        f"**This is only a preview**, from {run.fate.before.rows:,} of {rows:,} rows{cut}. The "
        "exact result can differ, and replaces it once the fit is done."
    )
    measures = [m for m in wording.measures(run) if m.label not in _COUNTS]
    columns = {
        name: {m.label: _roughly(getattr(m, name)) for m in measures}
        for name in ("before", "after", "control")
    }
    with st.columns([13, 9], gap="medium")[0]:
        st.html(measures_html(columns, wording.MEANINGS, run=f"preview{hash(asked)}"))
