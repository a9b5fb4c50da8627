"""Declared settings as flags."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import click

from lm3l.classifiers.registry import CLASSIFIERS
from lm3l.core.parameters import RANGE_RATES, SWITCH, OneOf, Setting

Decorator = Callable[[Any], Any]


def all_of(flags: Sequence[Decorator]) -> Decorator:
    def decorate(command: Any) -> Any:
        for flag in reversed(flags):
            command = flag(command)
        return command

    return decorate


def classifier_flag(meaning: str) -> Decorator:
    names = click.Choice(list(CLASSIFIERS), case_sensitive=False)
    return click.option("--classifier", type=names, help=meaning)


def _checked_rate(_: object, __: object, rate: float | None) -> float | None:
    return rate if rate is None else RANGE_RATES.check("--rate", rate)


rate_flag = click.option(
    "--rate",
    type=float,
    callback=_checked_rate,
    help="How often a range of classes is to hold the true one. [default: 0.9, or a study's own]",
)
scheduler_flag = click.option(
    "--scheduler", metavar="ADDRESS", envvar="LM3L_SCHEDULER", help="Run on this Dask cluster."
)


def flags_for(settings: Mapping[str, Setting], *, with_defaults: bool = True) -> Decorator:
    """Without defaults, a flag that is not given is None."""
    return all_of([_flag(name, about, with_defaults) for name, about in settings.items()])


def _flag(name: str, about: Setting, with_default: bool) -> Decorator:
    allowed = about.allowed
    if allowed is SWITCH:
        return click.option(about.flag, name, is_flag=True, help=about.about)
    if isinstance(allowed, OneOf):
        words = [str(option) for option in allowed.options if option is not None]
        kind: Any = click.Choice(words, case_sensitive=False)
    else:
        kind = int if allowed.whole else float
    return click.option(
        about.flag,
        name,
        type=kind,
        default=about.default if with_default else None,
        show_default=True,
        callback=lambda _, __, value: value if value is None else allowed.check(about.flag, value),
        help=about.about,
    )
