"""Running an experiment from a page, with its results appearing as they finish."""

import time
from functools import partial
from typing import Any

import streamlit as st

from lm3l.app.shell import waiting
from lm3l.app.shell.jobs import Lane
from lm3l.app.shell.workspace import Workspace
from lm3l.core.errors import InputError
from lm3l.evaluation.experiment import AnyPlan, Experiment
from lm3l.fitting.costs import QUICK_SECONDS
from lm3l.model.parallel import ClusterError, hosts_scheduler
from lm3l.preprocessing.folds import split_dataset
from lm3l.preprocessing.schema import Schema
from lm3l.study.study import Trial

_REDRAW_SECONDS = 1.5


def follow(
    space: Workspace,
    slot: str,
    name: str,
    plan: AnyPlan,
    schema: Schema | None,
) -> Experiment[AnyPlan] | None:
    """The experiment to show. Until `plan` is started it is the earlier one, and says so.

    An experiment runs on while its page is closed, and is replaced only by another.
    """
    trials = space.study.experiments
    if schema is not None:
        try:
            split_dataset(space.study.dataset)
        except InputError as problem:
            st.error(str(problem))
            return None

    def start(was_asked_for: bool = True) -> None:
        trials[slot] = Trial(Experiment(plan), schema, was_asked_for)
        _carry_on(space, slot, trials[slot].experiment)

    earlier = trials[slot].experiment.plan if slot in trials else None
    if earlier is None or earlier.key != plan.key:
        # Quick work starts by itself, unless that would throw away something slow, or a mere
        # visit would throw away what was asked for.
        is_asked = space.widgets.was_changed
        may_replace = is_asked or earlier is None or not trials[slot].was_asked_for
        if may_replace and max(plan.seconds, (earlier or plan).seconds) <= QUICK_SECONDS:
            start(is_asked)
        else:
            waiting.start_button(slot, f"Run the {name}", waiting.duration(plan.seconds), start)
            if earlier is None:
                return None
            st.warning(f"What follows is the earlier {name}, not one for the choices now made.")
    experiment = trials[slot].experiment
    _watch(space, slot, experiment, name)
    return experiment if experiment.finished_groups else None


def _carry_on(space: Workspace, slot: str, experiment: Experiment[Any]) -> None:
    space.jobs.forget(slot)
    save = partial(space.shelf.save_again, space.state.work)
    space.jobs.start(
        slot, experiment, partial(experiment.run, hosts_scheduler(), save), Lane.LONG, lasting=True
    )


def _watch(space: Workspace, slot: str, experiment: Experiment[Any], name: str) -> None:
    if experiment.is_complete:
        return
    job = space.jobs.find(slot, experiment)
    if job is None or job.is_stopped or waiting.ends_within(job, 0):
        try:
            if job and not job.is_stopped:
                job.future.result()
                return
        except ClusterError as problem:
            st.error(str(problem))
        carry_on = partial(_carry_on, space, slot, experiment)
        waiting.start_button(f"{slot}-again", "Carry on", "Stopped before the end.", carry_on)
    else:
        drawn, drawn_at = len(experiment.finished_groups), time.monotonic()

        def has_news() -> bool:
            is_due = time.monotonic() - drawn_at > _REDRAW_SECONDS
            return is_due and len(experiment.finished_groups) > drawn

        waiting.show_progress(slot, job, f"Running the {name}", has_news)
