"""Predictions and checks in plain words."""

from lm3l.classifiers.monotonicity import MonotonicityCheck
from lm3l.classifiers.reasons import Reasons
from lm3l.classifiers.registry import ClassifierEntry
from lm3l.core.text import counted, quoted
from lm3l.data.dataset import Dataset
from lm3l.data.names import row_names
from lm3l.files.table import Table
from lm3l.numerics.arrays import Floats
from lm3l.prediction.case import Answer, Change
from lm3l.prediction.model import Model

MEDIAN_MEANING = "The prediction is the middle of the chances, not the likeliest class."
CHECK_MEANING = (
    "The check improves one feature of a case and looks whether its predicted class falls. It "
    "tries real rows and random cases. Finding no fall is evidence, not proof."
)


def model_sentence(model: Model) -> str:
    sentence = f"Model: {model.choice.entry.title}, with the fingerprint {model.fingerprint}."
    return sentence if model.is_storable else f"{sentence} It is too large to store in a study."


def promise_sentence(classifier: ClassifierEntry) -> str:
    if classifier.always_monotone and not classifier.uses_map:
        return "With this model, improving a feature never lowers the prediction."
    uses_map = "This model uses the map from Learn. " if classifier.uses_map else ""
    return f"{uses_map}Improving a feature may lower its prediction."


def reasons_sentence(reasons: Reasons, classifier: ClassifierEntry) -> str:
    if reasons.weights is not None:
        return (
            "The graded rows that weigh most for and against the prediction. A weight is 1 where "
            "the order alone settles the matter, and fades as the case and the row differ."
        )
    if len(reasons.rows) == 0:
        return "This model cannot point to rows. Choose the precedents model for reasons."
    voted = f"{counted(len(reasons.rows), 'graded row')} voted, nearest first after the map."
    if classifier.relabels:
        return f"{voted} This model adjusts classes that break the order; these are as graded."
    return voted


def interval_sentence(dataset: Dataset, answer: Answer) -> str:
    low, high = (quoted(dataset.class_names[rank]) for rank in (answer.lowest, answer.highest))
    if answer.lowest > answer.highest:
        return (
            f"The graded rows contradict each other here: one that is no better got {low}, and "
            f"one that is no worse got {high}."
        )
    if (answer.lowest, answer.highest) == (0, len(dataset.class_names) - 1):
        return "The order of the graded rows allows any class for this case."
    allowed = (
        f"only {low}" if answer.lowest == answer.highest else f"any class from {low} up to {high}"
    )
    sentence = f"The order of the graded rows allows {allowed}."
    if answer.rank < answer.lowest:
        sentence += " This prediction is lower than the class of a graded row that is no better."
    elif answer.rank > answer.highest:
        sentence += " This prediction is higher than the class of a graded row that is no worse."
    return sentence


def origin_sentence(dataset: Dataset, row: int, *, is_changed: bool) -> str:
    now, given = (quoted(dataset.class_names[y[row]]) for y in (dataset.y, dataset.given_y))
    grade = now if dataset.y[row] == dataset.given_y[row] else f"{now} (relabelled from {given})"
    if is_changed:
        return f"The row that it started from is graded {grade}."
    return (
        f"This is a graded row, with class {grade}, so it counts toward its own prediction. Type "
        "over its values in the sidebar to ask what if."
    )


def change_sentence(dataset: Dataset, case: Floats, change: Change) -> str:
    feature = dataset.features[change.feature]
    before, after = (quoted(feature.text(value)) for value in (case[change.feature], change.value))
    return (
        f"The smallest change that reaches a higher class is {quoted(feature.name)} from {before} "
        f"to {after}, which gives {quoted(dataset.class_names[change.rank])}."
    )


def check_sentence(check: MonotonicityCheck) -> str:
    if check.falls == 0:
        return f"The prediction never fell in {check.trials:,} tries."
    return (
        f"The prediction fell in {check.real_falls:,} of {check.real_trials:,} tries on real rows, "
        f"and in {check.random_falls:,} of {check.random_trials:,} on random cases."
    )


def example_sentence(table: Table, dataset: Dataset, check: MonotonicityCheck) -> str:
    if (fall := check.example) is None:
        return ""
    feature, names = dataset.features[fall.feature], dataset.class_names
    case = (
        "a random case"
        if fall.row is None
        else quoted(row_names(table, dataset.rows[[fall.row]])[0])
    )
    before, after = (quoted(feature.text(v)) for v in (fall.value_before, fall.value_after))
    return (
        f"For {case}, improving {quoted(feature.name)} from {before} to {after} lowers the class "
        f"from {quoted(names[fall.class_before])} to {quoted(names[fall.class_after])}."
    )
