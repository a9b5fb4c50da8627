"""`lm3l review`."""

from pathlib import Path
from typing import Any

import click

from lm3l.analysis.review import review as review_rows
from lm3l.cli.console import check_output, progress_bar
from lm3l.cli.options import group_flag, open_study, propose_folds, table_flags
from lm3l.core.progress import stage
from lm3l.core.text import quoted
from lm3l.io.writing import csv_bytes, workbook_bytes, write_file
from lm3l.preprocessing.names import row_names
from lm3l.present.worklist import plain_numbers, reason_sentence, review_headline, reviewed_file

_ROWS_PRINTED = 5


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@table_flags
@group_flag
@click.option(
    "--out",
    required=True,
    type=click.Path(path_type=Path),
    metavar="REVIEW.csv",
    help="Every row, the most suspect first. A name in .xlsx gives a workbook.",
)
def review(file: Path, out: Path, **flags: Any) -> None:
    """List the grades in FILE that are worth a second look, and why. Gaps cost no rows."""
    check_output(out, file, also=".xlsx")
    study = open_study(file, flags | {"keep_gaps": flags["keep_gaps"] or not flags["fill_gaps"]})
    propose_folds(study, with_time=False)
    with progress_bar():
        with stage(0, 0.9):
            found = review_rows(study.dataset)
        frame = reviewed_file(study.table, found)
        with stage(0.9, 1, "writing"):
            is_workbook = out.suffix.lower() == ".xlsx"
            content = (
                workbook_bytes(frame, "Review", plain_numbers(study.table))
                if is_workbook
                else csv_bytes(frame)
            )
    write_file(out, content)
    click.echo(review_headline(found))
    first = found.ranked[found.stands_out[found.ranked]][:_ROWS_PRINTED]
    for row, name in zip(first, row_names(study.table, study.dataset.rows[first]), strict=True):
        click.echo(f"{quoted(name)}: {reason_sentence(found, row, quoted)}")
