"""`lm3l predict`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from lm3l.cli.console import check_output, notify, progress_bar
from lm3l.cli.options import classifier_flag, rate_flag, reading_flags, source_of
from lm3l.core.limits import MAX_UNPACKED_BYTES
from lm3l.core.progress import stage
from lm3l.io.reading import file_bytes
from lm3l.io.writing import csv_bytes, write_file
from lm3l.model.scoring import read_cases, score_cases
from lm3l.present.prediction_sentences import model_sentence
from lm3l.study.opening import load_study


@click.command()
@click.argument("study_file", metavar="STUDY.lm3l", type=click.Path(path_type=Path))
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--out", required=True, type=click.Path(path_type=Path), metavar="SCORED.csv")
@classifier_flag("Fit this one now, in place of the model that the study stores.")
@click.option("--probabilities", is_flag=True, help="Add a column with each class's chance.")
@click.option(
    "--reasons",
    type=click.IntRange(0),
    default=0,
    metavar="N",
    help="Add each grade's top reasons.",
)
@rate_flag
@reading_flags
def predict(
    study_file: Path,
    file: Path,
    out: Path,
    classifier: str | None,
    probabilities: bool,
    reasons: int,
    rate: float | None,
    **flags: Any,
) -> None:
    """Score the new cases in FILE, and write its columns with a grade, a note and a range."""
    check_output(out, study_file, file)
    study = load_study(file_bytes(study_file, MAX_UNPACKED_BYTES))
    if classifier:
        study.model_choice = replace(study.model_choice, classifier=classifier)
    stored, rate = study.current_model, rate or study.range_rate
    with progress_bar():
        with stage(0, 0.1):
            cases = read_cases(source_of(file, flags), (stored or study).dataset)
        with stage(0.1, 0.8):
            ranges = study.ready_to_score()
        with stage(0.8, 1, "scoring"):
            scored = score_cases(
                ranges.model, cases, ranges, rate, with_chances=probabilities, n_reasons=reasons
            )
    write_file(out, csv_bytes(scored.frame))
    origin = (
        "It is stored in the study." if stored else "It is not in the study, so was fitted now."
    )
    notify(
        [f"{model_sentence(ranges.model)} {origin}", *cases.table.notices, *ranges.model.notices]
    )
    notify(filter(None, [scored.summary, scored.drift]))
    if cases.settling_flags:
        notify([f"To settle the ambiguous cells, give {' and '.join(cases.settling_flags)}."])
