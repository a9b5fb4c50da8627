"""`lm3l predict`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from lm3l.classifiers.registry import CLASSIFIERS
from lm3l.cli.console import check_output, notify, progress_bar
from lm3l.cli.table_flags import reading_flags, source_of
from lm3l.core.limits import MAX_UNPACKED_BYTES
from lm3l.core.progress import stage
from lm3l.files.reading import file_bytes
from lm3l.files.writing import csv_bytes, write_file
from lm3l.prediction.model import ModelChoice, fit_model
from lm3l.prediction.scoring import read_cases, score_cases
from lm3l.study.opening import load_study


@click.command()
@click.argument("study_file", metavar="STUDY.lm3l", type=click.Path(path_type=Path))
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--out", required=True, type=click.Path(path_type=Path), metavar="SCORED.csv")
@click.option(
    "--classifier",
    type=click.Choice(list(CLASSIFIERS), case_sensitive=False),
    help="In place of the study's own choice, which is at first the median vote.",
)
@reading_flags
def predict(study_file: Path, file: Path, out: Path, classifier: str | None, **flags: Any) -> None:
    """Score the new cases in FILE, and write its columns with `predicted` and `note`."""
    check_output(out, study_file, file)
    study = load_study(file_bytes(study_file, MAX_UNPACKED_BYTES))
    choice = study.model_choice or ModelChoice()
    choice = replace(choice, classifier=classifier or choice.classifier)
    with progress_bar():
        with stage(0, 0.1):
            cases = read_cases(source_of(file, flags), study.dataset)
        with stage(0.1, 0.5):
            run = (study.current_run or study.fit()) if choice.entry.uses_map else None
        with stage(0.5, 0.8, "fitting the classifier"):
            model = fit_model(study.dataset, choice, run.components if run else None)
        with stage(0.8, 1, "scoring"):
            scored = score_cases(model, cases)
    write_file(out, csv_bytes(scored.frame))
    notify([*cases.table.notices, *model.notices, scored.summary])
    if cases.settling_flags:
        notify([f"To settle the ambiguous cells, give {' and '.join(cases.settling_flags)}."])
