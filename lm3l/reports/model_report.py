"""A model and its validation as one page, for whoever must approve it."""

import hashlib

import pandas as pd

from lm3l.core.progress import stage
from lm3l.core.text import counted, listed, quoted
from lm3l.evaluation.validation import Validation
from lm3l.model.grader import Model
from lm3l.plotting import validation as plots
from lm3l.preprocessing.folds import proposal_sentence, proposed_foldings, segment_columns
from lm3l.present import prediction_sentences as sentences
from lm3l.present import validation as words
from lm3l.present.history import schema_texts, settings_sentence
from lm3l.reports.document import Section, render
from lm3l.study.study import Study

_MOST_SEGMENTINGS = 6


def model_report_html(study: Study, model: Model, found: Validation) -> str:
    dataset, entry = found.dataset, model.choice.entry
    with stage(0, 0.8, "tracing each feature's effect"):
        effects = found.effects(model)
    with stage(0.8, 1, "checking the order"):
        check = model.check_monotonicity()
    doubts = (
        [] if dataset.schema.folding_in_use else map(proposal_sentence, proposed_foldings(dataset))
    )
    segmentings = segment_columns(dataset)[:_MOST_SEGMENTINGS]
    sections = [
        Section(
            "On unseen rows",
            [words.price_sentence(found), words.range_sentence(found, study.range_rate), *doubts],
            [words.scores_table(found)],
            lead=words.headline(found),
        ),
        Section("How it was measured", [*words.method_sentences(found), words.SCORES_MEANING]),
        _identity(study, model),
        Section(
            "Confusion and calibration",
            [words.CONFUSION_MEANING, words.CALIBRATION_MEANING],
            figures=[plots.confusion_figure(found), plots.calibration_figure(found)],
            figures_across=2,
        ),
        Section(
            "What it leans on", [words.IMPORTANCE_MEANING], figures=[plots.importance_figure(found)]
        ),
        Section(
            "Each feature's effect",
            figures=plots.effect_figures(dataset, effects),
            figures_across=3,
        ),
        Section(
            "Can it break the order?",
            [
                sentences.promise_sentence(entry),
                sentences.CHECK_MEANING,
                sentences.example_sentence(study.table, dataset, check),
            ],
            lead=sentences.check_sentence(check),
        ),
        *(
            Section(
                f"Errors by {name}", [words.SEGMENTS_MEANING], [words.errors_table(found, name)]
            )
            for name in segmentings
        ),
    ]
    introduction = (
        f"The model predicts {quoted(dataset.target)}, whose classes, lowest first, are "
        f"{listed(dataset.class_names, 25)}. {entry.title}: {entry.about}"
    )
    return render(f"Model report on {study.table.name}", introduction, sections)


def data_digest(study: Study) -> str:
    return hashlib.sha256(study.source.data).hexdigest()


def _identity(study: Study, model: Model) -> Section:
    facts = {
        "File": f"{study.source.name}, {counted(len(study.table), 'row')}",
        "SHA-256 of the file": data_digest(study),
        "Model's fingerprint": model.fingerprint,
        **({"Map": settings_sentence(study.settings)} if model.choice.entry.uses_map else {}),
        **schema_texts(study.schema),
    }
    about = (
        "The fingerprint is that of the model fitted on all the rows, which a study stores and "
        "`lm3l predict` names. The figures above are for the same recipe, fitted again in each "
        "fold."
    )
    notices = [about, *study.dataset.notices, *model.notices]
    return Section(
        "The data and the model", notices, [pd.DataFrame(facts.items(), columns=["", " "])]
    )
