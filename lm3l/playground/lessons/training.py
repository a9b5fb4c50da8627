"""A fit, epoch by epoch."""

import numpy as np

from lm3l.core.text import counted
from lm3l.fitting.training import Training
from lm3l.playground import maps
from lm3l.playground.animation import TrainingOutcome, training_picture
from lm3l.playground.lesson import Lesson
from lm3l.playground.maps import mapped_by
from lm3l.playground.outcomes import learned_map
from lm3l.playground.points import Points
from lm3l.playground.scene import Scene
from lm3l.present.wording import percent

_SETTLED_SHARE = 0.25  # Of an average epoch's gain, which the last epoch must fall below.
_WILD_RISE = 0.25  # Of the whole fall in the loss.


def _work_out(points: Points, scene: Scene) -> TrainingOutcome:
    training, mapped = learned_map(points, scene)
    epochs = tuple(mapped_by(points, matrix) for matrix in training.maps.values())
    control, headline = maps.control_fate(points), pace(training)
    return TrainingOutcome(points, mapped, control, headline, training.notices, training, epochs)


def pace(training: Training) -> str:
    """Whether the learning rate was too slow, right or unstable, judged by the loss alone."""
    losses = np.array(training.losses)
    fall, rises = losses[0] - losses.min(), np.diff(losses)
    if undone := sum(training.undone):
        return f"**Unstable:** {counted(undone, 'epoch')} overshot and had to be undone."
    if fall == 0:
        return "**Nothing was learned:** no epoch lowered the loss."
    fell = percent(fall / losses[0])
    if rises.max() > _WILD_RISE * fall:
        return f"**Unstable:** the loss jumps up and down, and at best it fell by {fell}."
    if -rises[-1] > _SETTLED_SHARE * fall / len(rises):
        return f"**Too slow:** the loss fell by {fell}, and is still falling at the last epoch."
    return f"**About right:** the loss fell by {fell} and settled."


LESSON = Lesson(
    "Training",
    "LM3L starts from the map that changes nothing. In each **epoch** it visits every anchor "
    "and nudges the map to lower the loss, never leaving the M-matrices. The **learning rate "
    "η0** is the size of the first nudges.",
    "Press Play. Then find an η0 that is too slow, and one that is unstable.",
    (
        r"(s, B) \leftarrow (s, B) - \eta \, \nabla\, \mathrm{loss}_i",
        r"B \leftarrow \max(B, 0), \quad s \leftarrow \max\!\big(s, \tfrac{\rho(B)}{0.99}\big)",
    ),
    r"$\mathrm{loss}_i$ is the loss of one anchor. The rate $\eta$ starts at $\eta_0$, grows "
    "by 1% after an epoch that lowers the loss, and halves after any other. An epoch that "
    "ends above the starting loss is undone.",
    controls=[["eta0"], ["margin"], ["k"]],
    work_out=_work_out,
    draw=training_picture,
    is_animated=True,
)
