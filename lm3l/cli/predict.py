"""`lm3l predict`: score a file of new cases."""

from pathlib import Path
from typing import Any

import click

from lm3l.cli.console import TEXT_TABLES, check_output, notify, progress_bar
from lm3l.cli.options import average_flag, classifier_flag, rate_flag, reading_flags, source_of
from lm3l.core.errors import InputError, flag_for
from lm3l.core.limits import MAX_UNPACKED_BYTES
from lm3l.core.progress import phase
from lm3l.io.reading import file_bytes
from lm3l.io.writing import Sheet, workbook_bytes, write_file
from lm3l.model.grader import Grader
from lm3l.model.saving import ModelFile
from lm3l.model.scoring import score_file
from lm3l.preprocessing.cases import Cases, cases_in_file
from lm3l.preprocessing.sources import Source
from lm3l.present.prediction_sentences import model_sentence
from lm3l.study.opening import load_study, stored_model
from lm3l.study.study import Study
from lm3l.study.writing import FORMAT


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
@average_flag
@reading_flags
def predict(
    study_file: Path,
    file: Path,
    out: Path,
    classifier: str | None,
    probabilities: bool,
    reasons: int,
    rate: float | None,
    on_average: bool,
    **flags: Any,
) -> None:
    """Score the new cases in FILE with a study or a saved model: a grade, a note and a range."""
    check_output(out, study_file, file, writes=(*TEXT_TABLES, ".xlsx"))
    source = source_of(file, flags)
    with progress_bar():
        model, usual, origin = model_in(study_file, classifier)
        cases, hint = usable_cases(source, model)
        with phase("scoring"):
            scored = score_file(
                model,
                cases,
                rate or usual.range_rate,
                by_class=usual.range_by_class and not on_average,
                with_chances=probabilities,
                n_reasons=reasons,
            )
    suffix = out.suffix.lower()
    write_file(
        out,
        workbook_bytes(Sheet("Scored", scored.frame, cases.table))
        if suffix == ".xlsx"
        else scored.as_csv("\t" if suffix == ".tsv" else None),
    )
    notify([origin, *cases.table.notices, *model.fit_notices_])
    notify(filter(None, [scored.summary, scored.drift, hint]))


def usable_cases(source: Source, model: Grader) -> tuple[Cases, str]:
    """Read the cases, with a hint on any ambiguous cells. Refuse a file with none to score."""
    cases = cases_in_file(source, model.graded_.encoder)
    settling = " and ".join(map(flag_for, cases.settling_arguments))
    hint = f"To settle the ambiguous cells, give {settling}." if settling else ""
    if not cases.is_usable.any():
        first = f"On line {cases.table.lines[0]}, {cases.notes[0]}."
        raise InputError(f"No row can be scored. {first} {hint}".strip())
    return cases, hint


def model_in(
    file: Path, classifier: str | None, *, with_table: bool = False
) -> tuple[Grader, ModelFile | Study, str]:
    """Give the model, what holds its choice of ranges, and a sentence on where it comes from."""
    data = file_bytes(file, MAX_UNPACKED_BYTES)
    stored, origin = stored_model(data), "It is stored in the file."
    if (
        stored
        and not (with_table and stored[1].format == FORMAT)
        and classifier in (None, stored[0].classifier_name_)
    ):
        return *stored, f"{model_sentence(stored[0])} {origin}"
    study = load_study(data)
    study.classifier = classifier or study.classifier
    if study.current_model is None:
        origin = "It is not in the study, so was fitted now."
    model = study.fit_model()
    return model, study, f"{model_sentence(model)} {origin}"
