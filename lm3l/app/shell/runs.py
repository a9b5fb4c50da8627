"""Getting the run for the current settings, for any page that needs it."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from lm3l.analysis.audit import Audit, audit
from lm3l.analysis.review import FEWEST_ROWS, Review, review, review_key, review_seconds
from lm3l.app.shell.waiting import result_of
from lm3l.app.shell.workspace import Workspace
from lm3l.evaluation.costs import classifier_seconds, testing_seconds
from lm3l.evaluation.error_rate import cross_validated_errors
from lm3l.evaluation.runs import Path, Run, make_run, run_at_epoch
from lm3l.fitting import costs
from lm3l.model.grader import Model, fit_model
from lm3l.model.held_out import Ranges, calibrate_ranges
from lm3l.order.fate import Fate


def current_run(
    space: Workspace,
    button: str = "Learn the map",
    *,
    show_path: Callable[[Fate, Path], object] | None = None,
    meanwhile: Callable[[], object] = lambda: None,
) -> Run | None:
    """None until it is ready, so that an earlier run is never taken for the current one.

    With `show_path`, as `make_run` takes it, even a slow fit starts at once.
    """
    study = space.study
    if run := study.current_run:
        return run
    dataset, schema, settings = study.dataset, study.schema, study.settings
    control, chosen = study.known_control, study.chosen_epoch
    sibling = next(iter(study.runs_with_current_settings()), None)

    def work() -> Run:
        run = sibling or make_run(dataset, schema, settings, control, show_path)
        epoch = run.training.best_epoch if chosen is None else chosen
        return run if run.epoch == epoch else run_at_epoch(dataset, run, epoch)

    run = result_of(
        "fit",
        (dataset.key, settings, chosen),
        work,
        doing="Working",
        button=button,
        seconds=0 if sibling else costs.run_seconds(dataset, settings),
        patience=0 if show_path else 1,
        unasked=show_path is not None,
        meanwhile=meanwhile,
    )
    if run is None:
        return None
    recorded = study.current_run or study.record(run)
    space.jobs.forget("fit")
    return recorded


def current_model(space: Workspace) -> Model | None:
    """The stored one, for as long as it is for the current choices."""
    study = space.study
    if model := study.current_model:
        return model
    dataset, choice = study.dataset, study.model_choice
    run = current_run(space) if choice.entry.uses_map else None
    if choice.entry.uses_map and run is None:
        return None
    model = result_of(
        "model",
        (dataset.key, choice, run and run.key),
        lambda: fit_model(dataset, choice, run.components if run else None),
        doing="Fitting the model",
        button="Fit the model",
        seconds=classifier_seconds(dataset, choice.classifier),
    )
    study.model = model or study.model
    return model


def current_ranges(space: Workspace, model: Model) -> Ranges | None:
    """They follow the model in the background, and are then stored with it."""
    study, recipe = space.study, space.study.recipe
    if study.current_ranges is None:
        work = partial(calibrate_ranges, model, recipe)
        study.ranges = result_of(
            "ranges",
            model,
            work,
            doing="Measuring the range",
            button="Measure the range",
            seconds=testing_seconds(study.dataset, model.choice.classifier, study.settings),
            patience=0,
            unasked=True,
        )
    return study.current_ranges


def with_errors(space: Workspace, run: Run) -> Run:
    """The run, with its cross-validated errors once they are ready."""
    if run.errors is not None:
        return run
    dataset = space.study.dataset
    errors = result_of(
        "errors",
        run.key,
        lambda: cross_validated_errors(dataset, run.settings, run.chosen_epoch),
        doing="Testing predictions",
        button="Measure the error",
        seconds=costs.validation_seconds(dataset, run.settings),
        patience=0,
    )
    return run if errors is None else space.study.record_errors(run, errors)


def review_of(space: Workspace) -> Review | None:
    """Says so if there are too few rows."""
    dataset = space.study.dataset
    if len(dataset) < FEWEST_ROWS:
        st.caption(f"There are too few rows to judge any grade by; it takes {FEWEST_ROWS} or more.")
        return None
    return result_of(
        "review",
        review_key(dataset),
        lambda: review(dataset),
        doing="Reviewing the grades",
        button="Review the grades",
        seconds=review_seconds(dataset),
    )


def audit_of(space: Workspace, within: str | None, run: Run | None = None) -> Audit | None:
    """The clashes row by row, before any map or after the run's."""
    table, dataset = space.study.table, space.study.dataset
    return result_of(
        "audit-after" if run else "audit",
        (dataset.key, within, run and run.key),
        lambda: audit(table, dataset, within, run.components if run else None),
        doing="Finding the clashes",
        button="Find the clashes after the map" if run else "Find the clashes",
        seconds=3 * costs.counting_seconds(dataset),
    )
