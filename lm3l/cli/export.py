"""`lm3l export`: hand a study's model over, without its table."""

from pathlib import Path

import click

from lm3l.cli.console import check_output, notify, progress_bar
from lm3l.cli.options import classifier_flag
from lm3l.cli.predict import model_in
from lm3l.io.writing import write_file
from lm3l.model.saving import model_bytes


@click.command()
@click.argument("study_file", metavar="STUDY.lm3l", type=click.Path(path_type=Path))
@click.option("--out", required=True, type=click.Path(path_type=Path), metavar="MODEL.lm3l")
@classifier_flag("Fit this one now, in place of the model that the study stores.")
def export(study_file: Path, out: Path, classifier: str | None) -> None:
    """Write a study's model alone, with no source file and no ignored column."""
    check_output(out, study_file, writes=(".lm3l",))
    with progress_bar():
        model, usual, origin = model_in(study_file, classifier)
        write_file(out, model_bytes(model, usual.range_rate, usual.range_by_class))
    notify([origin])
