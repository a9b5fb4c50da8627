"""Settings that would mend a run which learned nothing."""

from dataclasses import dataclass, replace

from lm3l.core.progress import stage
from lm3l.evaluation.runs import Run
from lm3l.fitting.training import train
from lm3l.learners.settings import PAPER, SETTINGS, Settings
from lm3l.preprocessing.dataset import Dataset

_LEAST_LEARNING = 1e-3  # Relative fall in the loss.
_TRIAL_EPOCHS = 60


@dataclass(frozen=True)
class Remedy:
    label: str
    settings: Settings


def learned_nothing(run: Run) -> bool:
    """With `keep` the loss may even rise, as removing clashes comes first."""
    is_flat = run.settings.keep is None and run.loss_ratio > 1 - _LEAST_LEARNING
    return run.chosen_epoch is None and (is_flat or run.epoch == 0)


def find_remedy(dataset: Dataset, run: Run) -> Remedy | None:
    """For a run that learned nothing: a change under which a short trial fit does learn."""
    now, paper = run.settings, PAPER
    most_k = int(min(SETTINGS["n_neighbors"].most_on_a_page, len(dataset) - 1))
    wider = [k for k in (paper.n_neighbors, most_k) if now.n_neighbors < k <= most_k]
    rates = (1e-4, 1e-2) if now.solver == "sgd" else ()
    candidates = [
        Remedy("Use the paper's settings", replace(paper, seed=now.seed)),
        *(Remedy(f"Set η0 to {eta:g}", replace(now, eta0=eta)) for eta in rates),
        *(Remedy(f"Raise K to {k}", replace(now, n_neighbors=k)) for k in wider),
        *([Remedy("Raise λ to 1", replace(now, margin=1.0))] if now.margin < 1 else []),
    ]
    candidates = [remedy for remedy in candidates if remedy.settings != now]
    for done, remedy in enumerate(candidates):
        trial = replace(remedy.settings, epochs=min(remedy.settings.epochs, _TRIAL_EPOCHS))
        with stage(done / len(candidates), (done + 1) / len(candidates)):
            losses = train(dataset.X, dataset.y, dataset.directions, trial, dataset.gaps).losses
        if min(losses) < (1 - _LEAST_LEARNING) * losses[0]:
            return remedy
    return None
