"""The lead of the Learn page: the verdict, the numbers and the fate of the pairs."""

from dataclasses import asdict

import streamlit as st

from lm3l.analysis.remedies import find_remedy, learned_nothing
from lm3l.app.data.counts import offer_criteria
from lm3l.app.shell.folding import propose_folding
from lm3l.app.shell.runs import with_errors
from lm3l.app.shell.waiting import result_of
from lm3l.app.shell.widgets import chart, notes
from lm3l.app.shell.workspace import Workspace
from lm3l.evaluation.comparison import USUAL_KEEP
from lm3l.evaluation.runs import Run
from lm3l.fitting import costs
from lm3l.learners.settings import PAPER
from lm3l.plotting.fate import fate_figure
from lm3l.present import wording
from lm3l.present.history import settings_sentence
from lm3l.present.markup import measures_html
from lm3l.present.verdict import Tone, has_collapsed, judge, side_notices

_COLUMNS = ("before", "after", "control")


def show_outcome(space: Workspace, run: Run) -> Run:
    """Returns the run, with its errors if they have come in."""
    verdict_area = st.container(key="verdict", gap="xsmall")
    numbers, bars = st.columns([13, 9], gap="medium")
    with numbers:
        table_area = st.container()
        run = with_errors(space, run)
        table_area.html(_measures_table(run))
    with verdict_area:
        _verdict(space, run)
        st.caption(_settings_line(run))
    with bars:
        chart(fate_figure(run.fate, run.control), "fate", toolbar=False)
        st.caption(wording.CONTROL_MEANING)
    notes([*space.study.dataset.notices, *side_notices(run)])
    propose_folding(space)
    return run


def _verdict(space: Workspace, run: Run) -> None:
    verdict = judge(run)
    box = {Tone.GOOD: st.success, Tone.NEUTRAL: st.info, Tone.WARNING: st.warning}[verdict.tone]
    box(f"**{verdict.headline}** {verdict.detail}")
    if run.chosen_epoch is not None:
        st.button(
            f"This is the map after epoch {run.epoch}. Go back to the best one",
            on_click=lambda: setattr(space.study, "chosen_epoch", None),
        )
    if run.fate.before.is_sparse:
        offer_criteria(space)
    elif has_collapsed(run.fate) and (run.settings.keep or 0) < USUAL_KEEP:
        st.button(
            f"Keep at least {USUAL_KEEP:.0%} of the consistent pairs",
            type="primary",
            on_click=lambda: space.tune(keep=USUAL_KEEP),
            help="The rest are then spent on removing clashes.",
        )
    elif learned_nothing(run):
        _offer_remedy(space, run)


def _settings_line(run: Run) -> str:
    whose = "The paper's" if run.settings == PAPER else "Not the paper's"
    line = f"{whose} settings: {settings_sentence(run.settings, without=['seed'])}. "
    line += f"The loss is at {run.loss_ratio:.1%} of its start."
    return line if run.settings.keep is None else f"{line} {wording.KEEP_SETS_THE_PAIRS}"


def _offer_remedy(space: Workspace, run: Run) -> None:
    dataset = space.study.dataset
    found = result_of(
        "remedy",
        run.key,
        lambda: [find_remedy(dataset, run)],
        doing="Looking for settings that learn",
        button="Look for settings that learn",
        seconds=costs.fitting_seconds(dataset, PAPER),
    )
    if found and (remedy := found[0]):
        st.button(
            remedy.label, type="primary", on_click=lambda: space.tune(**asdict(remedy.settings))
        )


def _measures_table(run: Run) -> str:
    measures = wording.measures(run)
    if run.errors is None:
        measures += [
            wording.Measure(label, "…", "…", "…") for label in (wording.HELD_OUT, wording.MAE)
        ]
    columns = {name: {m.label: getattr(m, name) for m in measures} for name in _COLUMNS}
    return measures_html(columns, wording.MEANINGS, run=run.number)
