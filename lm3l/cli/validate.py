"""`lm3l validate`."""

import json
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from lm3l.classifiers.registry import RECOMMENDED
from lm3l.cli.console import check_output, notify, print_table, progress_bar
from lm3l.cli.options import (
    classifier_flag,
    flags_for,
    fold_flags,
    open_study,
    propose_folds,
    rate_flag,
    scheduler_flag,
    set_folding,
    table_flags,
)
from lm3l.core.errors import InputError
from lm3l.core.limits import MAX_UNPACKED_BYTES
from lm3l.core.progress import stage
from lm3l.evaluation.validation import CONSTANT, MODEL, UNCONSTRAINED, Validation
from lm3l.evaluation.validation import validate as validate_recipe
from lm3l.io.reading import file_bytes
from lm3l.io.writing import write_file
from lm3l.learners.settings import SETTINGS, Settings
from lm3l.model.grader import Model, ModelChoice
from lm3l.present import validation as words
from lm3l.present.prediction_sentences import model_sentence
from lm3l.reports.model_report import data_digest, model_report_html
from lm3l.study.opening import load_study
from lm3l.study.study import Study


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@table_flags
@fold_flags
@classifier_flag(f"[default: {RECOMMENDED}, or a study's own]")
@flags_for(SETTINGS)
@rate_flag
@scheduler_flag
@click.option(
    "--out", type=click.Path(path_type=Path), metavar="REPORT.html", help="Write the model report."
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def validate(
    file: Path,
    classifier: str | None,
    rate: float | None,
    scheduler: str | None,
    out: Path | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Test a model on rows that it has not seen. FILE is a table, or a study in .lm3l."""
    check_output(out, file)
    study = _saved(file, flags) if file.suffix.lower() == ".lm3l" else _new(file, flags)
    study.model_choice = replace(
        study.model_choice, classifier=classifier or study.model_choice.classifier
    )
    study.range_rate = rate or study.range_rate
    with progress_bar():
        with stage(0, 0.7, "testing"):
            found = validate_recipe(study.recipe, scheduler)
        with stage(0.7, 0.85):
            model = study.current_model or study.fit_model()
        with stage(0.85, 1):
            report = model_report_html(study, model, found) if out else ""
    if out:
        write_file(out, report.encode())
    notify([model_sentence(model), *model.notices, *words.method_sentences(found)])
    propose_folds(study)
    if as_json:
        click.echo(json.dumps(_as_json(study, model, found)))
        return
    table = words.scores_table(found)
    print_table([list(table), *table.to_numpy().tolist()])
    sentences = (
        words.headline(found),
        words.price_sentence(found),
        words.range_sentence(found, study.range_rate),
    )
    click.echo("\n".join(["", *sentences]))


def _new(file: Path, flags: dict[str, Any]) -> Study:
    study = open_study(file, flags)
    study.settings = Settings(**{name: flags[name] for name in SETTINGS})
    study.model_choice = ModelChoice(RECOMMENDED)
    return study


def _saved(file: Path, flags: dict[str, Any]) -> Study:
    context = click.get_current_context()
    for flag in context.command.params:
        is_given = context.get_parameter_source(flag.name or "") is not ParameterSource.DEFAULT
        if is_given and flag.name in flags.keys() - {"group", "time"}:
            raise InputError("A study holds its own choices, so leave this out.", flag.opts[0])
    study = load_study(file_bytes(file, MAX_UNPACKED_BYTES))
    set_folding(study, flags)
    return study


def _as_json(study: Study, model: Model, found: Validation) -> dict[str, Any]:
    def known(number: float) -> float | None:
        return None if math.isnan(number) else number

    def scores(rival: str) -> dict[str, Any]:
        own = found.scores[rival]
        ends = {name: [known(score.low), known(score.high)] for name, score in own.items()}
        return {name: known(score.value) for name, score in own.items()} | {"intervals": ends}

    held, width = found.ranges(study.range_rate)
    folding = study.schema.folding_in_use
    return scores(MODEL) | {
        "baseline_mae": found.scores[CONSTANT]["mae"].value,
        "constant": scores(CONSTANT),
        "unconstrained": scores(UNCONSTRAINED),
        "ranges": {"rate": study.range_rate, "held": held.value, "mean_width": width},
        "rows": len(found.rows),
        "target": study.schema.target,
        "classes": found.dataset.class_names,
        "confusion": found.confusion().tolist(),
        "importance": found.importance.mean().to_dict(),
        "group": study.schema.group,
        "time": folding.column if folding and folding.is_time else None,
        "classifier": model.choice.classifier,
        "fingerprint": model.fingerprint,
        "data_digest": data_digest(study),
    }
