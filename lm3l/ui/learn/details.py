"""The tabs under the outcome: rows, training and matrix."""

import streamlit as st

from lm3l.errors import counted, quoted
from lm3l.plots.matrix import matrix_figure
from lm3l.plots.rows import plane_figure
from lm3l.plots.training import loss_figure, pair_figures, rate_figure
from lm3l.study import costs
from lm3l.study.runs import Run, counted_epochs, pairs_by_epoch
from lm3l.study.views import view_rows
from lm3l.tables.schema import row_names
from lm3l.ui.state import Workspace
from lm3l.ui.waiting import result_of
from lm3l.ui.widgets import chart, charts_in_columns, mirror, remembered

_FEATURES, _COMPONENTS = "Two features", "Two principal components"


def show_rows(space: Workspace, run: Run) -> None:
    dataset = space.study.dataset
    columns = _chosen_columns(dataset.encoder.names)
    view = result_of(
        "rows",
        (space.study.table.digest, repr(space.study.schema), run.settings, run.epoch, columns),
        lambda: view_rows(dataset, run.components, columns),
        doing="Drawing the rows",
        patience=3,
    )
    if view is None:
        return
    names = row_names(space.study.table, dataset.rows[view.rows])
    figures = [
        plane_figure(plane, title, dataset.y[view.rows], dataset.class_names, names)
        for plane, title in ((view.before, "Before"), (view.after, "After"))
    ]
    charts_in_columns(figures, "rows")
    caption = (
        f"Colours are the classes of {quoted(dataset.target)}. A line joins two rows that clash, "
        "judged on all the features and not only these two. Adjusted scores have no units."
    )
    if len(view.rows) < len(dataset):
        caption += f" A random {len(view.rows):,} of the {len(dataset):,} rows are drawn."
    if len(view.before.lines) < view.before.clashes:
        caption += (
            f" Lines follow a random {len(view.before.lines):,} of the {view.before.clashes:,} "
            "clashes among them."
        )
    st.caption(caption)


def _chosen_columns(names: list[str]) -> tuple[int, int] | None:
    way, across, up = st.columns(3)
    with way:
        meaning = "Principal components are the two directions in which the rows differ most."
        ways = [_FEATURES, _COMPONENTS]
        if (
            remembered(st.selectbox, "Show", "view", _FEATURES, options=ways, help=meaning)
            != _FEATURES
        ):
            return None
    with across:
        first = remembered(st.selectbox, "Across", "across", names[0], options=names)
    with up:
        second = remembered(st.selectbox, "Up", "up", names[min(1, len(names) - 1)], options=names)
    return names.index(first), names.index(second)


def show_training(space: Workspace, run: Run) -> None:
    study, training = space.study, run.training
    dataset = study.dataset
    if len(training.maps) > 1:
        mirror(
            st.select_slider,
            "Use the map after epoch",
            f"epoch-{hash((run.digest, run.settings))}",
            run.epoch,
            lambda epoch: setattr(
                study, "chosen_epoch", None if epoch == training.best_epoch else epoch
            ),
            options=list(training.maps),
            help="Every number and picture follows the map that you choose here.",
        )
    st.caption(
        f"{counted(training.last_epoch, 'epoch')} ran in {training.seconds:.2f} s. The loss, which "
        "measures how often rows of distant classes lie too close, was lowest at epoch "
        f"{training.best_epoch}. The dotted line marks the map in use."
    )
    charts_in_columns([loss_figure(run), rate_figure(run)], "training")
    counts = result_of(
        "pairs-by-epoch",
        (run.digest, run.settings),
        lambda: pairs_by_epoch(dataset, training),
        doing="Counting pairs by epoch",
        button="Count the pairs by epoch",
        seconds=len(counted_epochs(dataset, training)) * costs.counting_seconds(dataset),
    )
    if counts is not None:
        charts_in_columns(pair_figures(run, counts), "pairs-by-epoch")
        st.caption(f"Pairs are counted exactly, at {len(counts)} of the epochs.")


def show_matrix(space: Workspace, run: Run) -> None:
    dataset = space.study.dataset
    caption = (
        "Each row is the recipe for one adjusted score: its own feature, less a little of the "
        "others. A score only subtracts the others, and never so much that an order is invented. "
        "Inverse features are flipped first, so that more is always better."
    )
    if not dataset.directions.all():
        caption += " The outlined L0 rows are the non-monotonic features, which may mix freely."
    st.caption(caption)
    chart(matrix_figure(run.components, dataset.encoder.names, dataset.directions), "matrix")
