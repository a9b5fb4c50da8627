"""A run in plain words."""

from dataclasses import dataclass
from enum import StrEnum

from lm3l.analysis.remedies import has_collapsed, learned_nothing
from lm3l.core.text import counted
from lm3l.evaluation.runs import MeanErrors, Run
from lm3l.order.fate import Fate
from lm3l.present.wording import percent, sparse_warning

_SAME_SHARE, _CLEAR_LEAD = 0.02, 0.1
_SAME_ERROR = 0.01  # The paper's region of practical equivalence.


class Tone(StrEnum):
    GOOD = "good"
    NEUTRAL = "neutral"
    WARNING = "warning"


@dataclass(frozen=True)
class Verdict:
    tone: Tone
    headline: str
    detail: str


def side_notices(run: Run) -> list[str]:
    """The fit's notices that the verdict does not already give."""
    notices = run.training.notices + (run.errors.notices if run.errors else ())
    return [notice for notice in notices if notice != run.training.why_nothing]


def judge(run: Run) -> Verdict:
    fate = run.fate
    if fate.new_pairs:
        headline = f"Rounding made {counted(fate.new_pairs, 'new comparable pair')}."
        return Verdict(Tone.WARNING, headline, "Do not rely on this map; try a lower η0.")
    if fate.before.is_sparse:
        headline, detail = sparse_warning(fate.before)
        return Verdict(Tone.WARNING, headline, _joined(detail, errors_sentence(run.errors)))
    if run.training.best_epoch == 0:
        reason = run.training.why_nothing or "Nothing was learned."
        return Verdict(Tone.WARNING, reason, "The pairs are unchanged.")
    if run.epoch == 0:
        return Verdict(Tone.NEUTRAL, "Epoch 0 is the start.", "The pairs are still unchanged.")

    against_control, beats_control = _against_control(fate, run.control)
    if len(run.schema.criteria_in_use) == 1 and fate.after == fate.before:
        against_control = "With only one criterion, a map cannot change which row is better."
    on_errors = errors_sentence(run.errors)
    if has_collapsed(fate):
        return Verdict(Tone.WARNING, *_collapse(run, against_control))
    if learned_nothing(run):
        headline = "Almost nothing was learned: the loss fell by less than 0.1%."
        return Verdict(Tone.WARNING, headline, _joined(_on_pairs(fate), against_control, on_errors))
    is_worse = run.errors is not None and run.errors.after > run.errors.before + _SAME_ERROR
    tone = Tone.GOOD if beats_control and not is_worse else Tone.NEUTRAL
    return Verdict(tone, _on_pairs(fate), _joined(against_control, on_errors))


def _joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def _collapse(run: Run, against_control: str) -> tuple[str, str]:
    before, left = run.fate.before, run.fate.after.comparable
    state = f"{'almost no' if left else 'no'} comparable pair is left"
    improves = run.errors is not None and run.errors.after < run.errors.before - _SAME_ERROR
    headline = f"Predictions improve, but {state}." if improves else f"{state.capitalize()}."
    lost = (
        f"{percent(1 - (run.fate.kept_share or 0))} of the {before.consistent:,} consistent pairs"
    )
    cause = (
        f"The NMI {'is low' if left else 'is 0'} only because there is "
        f"{'little' if left else 'nothing'} to compare: the map gave up {lost}."
    )
    return headline, _joined(errors_sentence(run.errors), cause, against_control)


def _on_pairs(fate: Fate) -> str:
    before = fate.before
    if before.consistent == 0:
        cost = "there was no consistent pair to lose"
    elif fate.consistent_lost == 0:
        cost = "it kept every consistent pair"
    else:
        lost = percent(fate.consistent_lost / before.consistent)
        cost = f"it gave up {lost} of the consistent pairs"
    if before.clashing == 0:
        return f"The map had no clashes to remove, and {cost}."
    clashes = counted(before.clashing, "clash", "clashes")
    return f"The map removed {fate.clashes_removed:,} of {clashes}, and {cost}."


def _against_control(fate: Fate, control: Fate) -> tuple[str, bool]:
    if has_collapsed(control) and not has_collapsed(fate):
        return _against_chance(fate, "leaves almost no pair")
    if _is_idle(control) and not _is_idle(fate) and not has_collapsed(fate):
        return _against_chance(fate, "changes almost no pair")
    shares = [
        (words, mine, theirs)
        for words, mine, theirs in (
            ("removes {} of the clashes", fate.removed_share, control.removed_share),
            ("keeps {} of the consistent pairs", fate.kept_share, control.kept_share),
        )
        if mine is not None and theirs is not None
    ]
    leads = [mine - theirs for _, mine, theirs in shares]
    ahead, behind = max(leads) > _SAME_SHARE, min(leads) < -_SAME_SHARE
    if not ahead and not behind:
        return "A control that learns nothing does about the same to the pairs.", False
    does = " and ".join(words.format(percent(theirs)) for words, _, theirs in shares)
    if ahead and has_collapsed(fate):  # Removing every clash this way is no achievement.
        return f"That is no win over a control that learns nothing, which {does}.", False
    if ahead and not behind:
        return f"That beats a control that learns nothing, which {does}.", True
    if ahead:
        return f"That is no clear win over a control that learns nothing, which {does}.", False
    return f"A control that learns nothing does better: it {does}.", False


def _is_idle(fate: Fate) -> bool:
    return max(1 - (fate.kept_share or 0), fate.removed_share or 0) <= _SAME_SHARE


def _against_chance(fate: Fate, control_does: str) -> tuple[str, bool]:
    """Set a map against dropping pairs at random, where the control is no yardstick."""
    sentence = f"A control that learns nothing {control_does}"
    if fate.kept_share is None or fate.removed_share is None:
        return f"{sentence}.", False
    by_chance = 1 - fate.kept_share
    return (
        f"{sentence}, and dropping as many pairs at random would remove {percent(by_chance)} of "
        f"the clashes, where the map removes {percent(fate.removed_share)}.",
        fate.removed_share > by_chance + _CLEAR_LEAD,
    )


def errors_sentence(errors: MeanErrors | None) -> str:
    if errors is None:
        return ""
    change = errors.after - errors.before
    if f"{errors.before:.3f}" == f"{errors.after:.3f}":
        return f"The prediction error (MAE) stays at {errors.after:.3f}."
    verb = (
        "falls" if change < -_SAME_ERROR else "rises" if change > _SAME_ERROR else "barely moves,"
    )
    return f"The prediction error (MAE) {verb} from {errors.before:.3f} to {errors.after:.3f}."
