"""The tabs under the outcome: rows, trade-off, training and matrix."""

from dataclasses import replace

import streamlit as st

from lm3l.analysis.views import telling_columns, view_rows
from lm3l.app.shell.mirrors import mirror, remembered
from lm3l.app.shell.waiting import result_of
from lm3l.app.shell.widgets import chart, charts_in_columns
from lm3l.app.shell.workspace import Workspace
from lm3l.core.text import counted
from lm3l.evaluation.runs import Run, counted_epochs, make_run, pairs_by_epoch
from lm3l.fitting import costs
from lm3l.plotting.matrix import matrix_figure
from lm3l.plotting.rows import plane_figure
from lm3l.plotting.trade_off import trade_off_figure
from lm3l.plotting.training import loss_figure, pair_figures, rate_figure
from lm3l.preprocessing.dataset import Dataset
from lm3l.preprocessing.names import row_names
from lm3l.present.wording import matrix_caption

_FEATURES, _COMPONENTS = "Two features", "Two principal components"


def show_rows(space: Workspace, run: Run) -> None:
    dataset = space.study.dataset
    columns = _chosen_columns(dataset)
    view = result_of(
        "rows",
        (dataset.key, run.key, columns),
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
    st.caption(view.caption(dataset))


def _chosen_columns(dataset: Dataset) -> tuple[int, int] | None:
    names = dataset.encoder.names
    usual = [names[at] for at in telling_columns(dataset)[:2]]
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
        first = remembered(st.selectbox, "Across", "across", usual[0], options=names)
    with up:
        second = remembered(st.selectbox, "Up", "up", usual[-1], options=names)
    return names.index(first), names.index(second)


def show_training(space: Workspace, run: Run) -> None:
    study, training = space.study, run.training
    dataset = study.dataset
    if len(training.maps) > 1:
        mirror(
            st.select_slider,
            "Use the map after epoch",
            f"epoch-{hash((dataset.key, run.settings))}",
            run.epoch,
            lambda epoch: setattr(
                study, "chosen_epoch", None if epoch == training.best_epoch else epoch
            ),
            options=list(training.maps),
            help="Every number and picture follows the map that you choose here.",
        )
    st.caption(
        f"{counted(training.last_epoch, 'epoch')} ran in {training.seconds:.2f} s. The loss "
        "measures how far rows of distant classes lie too close. The best map came at epoch "
        f"{training.best_epoch}. The dotted line marks the map in use."
    )
    rate = [rate_figure(run)] if run.settings.solver == "sgd" else []
    charts_in_columns([loss_figure(run), *rate], "training")
    counts = result_of(
        "pairs-by-epoch",
        (dataset.key, run.settings),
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
    st.caption(matrix_caption(run, dataset))
    chart(matrix_figure(run, dataset), "matrix")


def show_trade_off(space: Workspace, run: Run) -> None:
    from lm3l.learners.lm3l.keep import keep_curve

    dataset, before = space.study.dataset, run.fate.before
    if before.clashing == 0 or before.consistent == 0:
        st.caption("There is no trade-off to show without both clashes and consistent pairs.")
        return
    st.caption(
        "Removing clashes costs consistent pairs, and the top right is the ideal. The paper's "
        "method takes whatever comes; setting the pairs to keep chooses a point on the curve."
    )
    seed, paper_settings = run.settings.seed, replace(run.settings, keep=None, solver="sgd")
    curve = result_of(
        "keep-curve",
        (dataset.key, seed),
        lambda: keep_curve(dataset.recorded(), dataset.y, dataset.directions, seed),
        doing="Tracing the curve",
        button="Trace the curve",
        seconds=1.5 + 50 * costs.counting_seconds(dataset),
    )
    if curve is None:
        return
    paper = space.study.find_run(paper_settings) or result_of(
        "paper-run",
        (dataset.key, paper_settings),
        lambda: make_run(dataset, run.schema, paper_settings, run.control),
        doing="Running the paper's method",
        button="Run the paper's method too",
        seconds=costs.run_seconds(dataset, paper_settings),
    )
    if paper is not None:
        chart(trade_off_figure(curve, paper.fate, run.control, run.fate), "trade-off")
