"""The prediction for a case, and the tabs that explain it."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import streamlit as st

from lm3l.classifiers.neighbours import NeighbourClassifier
from lm3l.classifiers.precedents import PrecedentClassifier
from lm3l.core.text import counted, listed, quoted
from lm3l.evaluation.costs import classifier_seconds
from lm3l.prediction.case import Answer, answer, profile, smallest_changes
from lm3l.prediction.model import Model, ModelChoice, fit_model
from lm3l.present import prediction_sentences as sentences
from lm3l.present.plots import whatif as plots
from lm3l.present.row_tables import rows_table, with_case_on_top
from lm3l.present.wording import percent
from lm3l.ui.shell.mirrors import remembered
from lm3l.ui.shell.runs import current_run
from lm3l.ui.shell.waiting import result_of
from lm3l.ui.shell.widgets import chart, charts_in_columns, notes, show_rows_table, show_table
from lm3l.ui.shell.workspace import Workspace
from lm3l.ui.whatif.controls import Case, choose_blend

_PRECEDENTS, _MOST_NEIGHBOURS, _MOST_WARPS, _WARPS_ACROSS = 5, 100, 12, 3


@dataclass(frozen=True, eq=False)
class Question:
    space: Workspace
    model: Model
    model_key: Hashable
    case: Case
    answer: Answer

    @property
    def key(self) -> Hashable:
        return self.model_key, self.case.values.tobytes()


def ask(space: Workspace, choice: ModelChoice, case: Case) -> Question | None:
    dataset = space.study.dataset
    run = current_run(space) if choice.uses_the_map else None
    if choice.uses_the_map and run is None:
        return None
    key = (dataset.digest, repr(dataset.features), dataset.class_names, dataset.target, choice)
    model_key = (*key, run and (run.settings, run.epoch))
    model = result_of(
        "model",
        model_key,
        lambda: fit_model(dataset, choice, run.components if run else None),
        doing="Fitting the model",
        button="Fit the model",
        seconds=classifier_seconds(dataset, choice.classifier),
    )
    if model is None:
        return None
    found = result_of(
        "answer",
        (model_key, case.values.tobytes()),
        lambda: answer(model, case.values),
        doing="Predicting",
    )
    return Question(space, model, model_key, case, found) if found else None


def show_answer(question: Question) -> None:
    dataset, found, case = question.model.dataset, question.answer, question.case
    words, chances = st.columns([6, 5], gap="medium")
    with words:
        st.info(
            f"**This case is predicted to get {quoted(dataset.class_names[found.rank])}.** "
            + sentences.interval_sentence(dataset, found)
        )
        if found.outside:
            st.warning(f"No graded row has such a value of {listed(found.outside)}, so take care.")
        origin = sentences.origin_sentence(dataset, case.row, is_changed=case.is_changed)
        promise = (
            "This model uses the map from Learn. Improving a feature may lower its prediction."
            if question.model.choice.uses_the_map
            else "With this model, improving a feature never lowers the prediction."
        )
        median = found.probabilities[found.rank] < found.probabilities.max()
        why = ["The prediction is the middle of the chances, not the likeliest class."] * bool(
            median
        )
        gaps = (
            f"The row lacks {listed(case.gaps)}, so typical values stand in." if case.gaps else ""
        )
        notes([f"{origin} {gaps}", promise, *why, *question.model.notices])
    with chances:
        chart(plots.probabilities_figure(dataset, found.probabilities), "chances", toolbar=False)


def _rows_beside_case(question: Question, rows: np.ndarray, facts: dict[str, list[str]]) -> None:
    dataset = question.model.dataset
    frame = rows_table(question.space.study.table, dataset, rows, facts)
    grade = dataset.class_names[question.answer.rank]
    show_rows_table(with_case_on_top(frame, dataset, question.case.values, grade))


def show_reasons(question: Question) -> None:
    estimator, point = question.model.estimator, question.model.points(question.case.values)[0]
    if isinstance(estimator, PrecedentClassifier):
        _show_precedents(question, estimator, point)
    elif isinstance(estimator, NeighbourClassifier):
        rows, distances = estimator.neighbours(point)
        relabels = question.model.choice.classifier not in ("median", "majority")
        st.caption(
            f"{counted(len(rows), 'graded row')} voted, nearest first in the learned distance."
            + (" This model adjusts classes that break the order; these are as graded." * relabels)
        )
        shown = [f"{distance:.3f}" for distance in distances[:_MOST_NEIGHBOURS]]
        _rows_beside_case(question, rows[:_MOST_NEIGHBOURS], {"Distance": shown})
    else:
        st.caption("Boosted trees cannot point to rows. Choose the precedents model for reasons.")


def _show_precedents(question: Question, estimator: PrecedentClassifier, point: np.ndarray) -> None:
    model, dataset = question.model, question.model.dataset
    why = estimator.explain(point, _PRECEDENTS)
    rows = np.append(why.supporting.rows, why.opposing.rows)
    pulls = np.sign(dataset.y[rows] - question.answer.rank)
    stance = np.array(["For", "Against: pulls up", "Against: pulls down"])[pulls].tolist()
    weights = [
        f"{w:.2f}" if w >= 0.005 else "<0.01"
        for w in (*why.supporting.weights, *why.opposing.weights)
    ]
    st.caption(
        "The graded rows that weigh most for and against the prediction. A weight is 1 where "
        "the order alone settles the matter, and fades as the case and the row differ."
    )
    _rows_beside_case(question, rows, {"Argues": stance, "Weight": weights})

    st.markdown("##### How much came from the blend")
    parts = {f"Precedents ({percent(1 - why.blend)})": why.precedent_probabilities}
    if why.boosted_probabilities is not None:
        parts[f"Boosted trees ({percent(why.blend)})"] = why.boosted_probabilities
    parts["The answer"] = why.probabilities
    full = {name: model.for_every_class(part) for name, part in parts.items()}
    chart(plots.blend_figure(dataset.class_names, full), "blend-parts", toolbar=False)
    choose_blend(question.space, model.choice)


def show_warps(question: Question) -> None:
    estimator, dataset = question.model.estimator, question.model.dataset
    assert isinstance(estimator, PrecedentClassifier)
    figures = plots.warp_figures(dataset, estimator.warps_, question.case.values)
    more = f" These are the steepest {_MOST_WARPS}." if len(figures) > _MOST_WARPS else ""
    st.caption(
        "The model warps each feature into its pull toward a higher class, in log odds. A steep "
        f"stretch matters and a flat one does not. The ring is this case.{more}"
    )
    shown = figures[:_MOST_WARPS]
    for first in range(0, len(shown), _WARPS_ACROSS):
        charts_in_columns(shown[first : first + _WARPS_ACROSS], f"warps-{first}", _WARPS_ACROSS)


def show_profile(question: Question) -> None:
    model, case = question.model, question.case.values
    names = [feature.name for feature in model.dataset.features]
    usual = min(model.dataset.features, key=lambda feature: not feature.is_criterion).name
    meaning = "The other features stay as they are in this case."
    name = remembered(
        st.selectbox, "Move", "profile", usual, options=names, help=meaning, width=420
    )
    place = names.index(name)
    found = result_of(
        "profile", (question.key, place), lambda: profile(model, case, place), doing="Predicting"
    )
    if found is None:
        return
    if len(found.dips):
        st.warning(
            f"The prediction falls at {counted(len(found.dips), 'place')} where {quoted(name)} "
            "improves. The precedents model never does this."
        )
    chart(plots.profile_figure(model.dataset, case, found), "profile-figure")


def show_next_class(question: Question) -> None:
    model, case, dataset = question.model, question.case.values, question.model.dataset
    if question.answer.rank == dataset.y.max():
        st.markdown("This case is already predicted to get the highest class.")
        return
    changes = result_of(
        "changes", question.key, lambda: smallest_changes(model, case), doing="Searching"
    )
    if changes is None:
        return
    if not changes:
        st.markdown(
            "No one feature reaches a higher class by itself, within the graded rows' range."
        )
        return
    st.markdown(sentences.change_sentence(dataset, case, changes[0]))
    rows = [
        (
            f.name,
            f.text(case[c.feature]),
            f.text(c.value),
            percent(c.size),
            dataset.class_names[c.rank],
        )
        for c in changes
        for f in [dataset.features[c.feature]]
    ]
    show_table(pd.DataFrame(rows, columns=["Feature", "From", "To", "Share of its range", "Gives"]))
    st.caption("This is what the model would predict, not proof of what would happen.")


def show_check(question: Question) -> None:
    model = question.model
    st.caption(sentences.CHECK_MEANING)
    check = result_of("check", question.model_key, model.check_monotonicity, doing="Trying cases")
    if check is not None:
        example = sentences.example_sentence(question.space.study.table, model.dataset, check)
        (st.warning if check.falls else st.success)(
            f"**{sentences.check_sentence(check)}** {example}"
        )
        if check.example and check.example.row is None:
            case = zip(model.dataset.features, check.example.case, strict=True)
            show_table(
                pd.DataFrame([{feature.name: feature.text(value) for feature, value in case}])
            )
