"""The `lm3l` command."""

import atexit
import errno
import gc
import os
import sys
from functools import cache
from importlib import import_module
from pkgutil import resolve_name
from types import ModuleType

import click

from lm3l import __version__
from lm3l.core.errors import InputError

USER_MISTAKE = 2
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


class _Commands(click.Group):
    """Loads a command only when it is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return ["audit", "export", "fit", "monitor", "predict", "reproduce", "review", "validate"]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(cmd_name) if cmd_name in self.list_commands(ctx) else None


class _Unloaded(ModuleType):
    """Stands in for a module in `sys.modules`, until something in that module is asked for."""

    def withdraw(self) -> None:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]

    def __getattr__(self, name: str) -> object:
        self.withdraw()
        return getattr(import_module(self.__name__), name)


@cache
def _load(name: str) -> click.Command:
    """Import a command quickly: with the garbage collector off, and SciPy's statistics put off."""
    gc.disable()
    # scikit-learn's base imports them and does not use them, which is a third of `lm3l predict`.
    stand_in = sys.modules.setdefault("scipy.stats", _Unloaded("scipy.stats"))
    try:
        loaded: click.Command = resolve_name(f"lm3l.cli.{name}:{name}")
    finally:
        if isinstance(stand_in, _Unloaded):
            stand_in.withdraw()
        gc.freeze()
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)  # Larger imports may follow.
        gc.enable()
    atexit.register(gc.freeze)  # Or Python would go through them all once more as it exits.
    return loaded


@click.group(
    cls=_Commands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.option("--port", type=click.IntRange(1, 65535), help="The dashboard's port. [default: 8501]")
@click.version_option(__version__, prog_name="lm3l")
@click.pass_context
def command(context: click.Context, port: int | None) -> None:
    """Metric learning for monotonic classification. With no command, opens the dashboard."""
    if context.invoked_subcommand is None:
        from lm3l.app.shell.launcher import launch  # Only the dashboard needs Streamlit.

        launch(port)


def main(arguments: list[str] | None = None) -> int:
    """Run the command, and turn a user's mistake into one sentence and status 2."""
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # A console may have no η, or no € for a user's unit.
            stream.reconfigure(errors="backslashreplace")
    try:
        command.main(arguments, prog_name="lm3l", standalone_mode=False)
    except InputError as error:
        flag = f" ({error.flag})." if error.flag else ""
        click.echo(str(error).removesuffix("." if flag else "") + flag, err=True)
        return USER_MISTAKE
    except click.ClickException as error:
        click.echo(error.format_message(), err=True)
        return USER_MISTAKE
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        # Or Python would try the rest of the output again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        click.echo(f"The output cannot be written ({error.strerror}); make room for it.", err=True)
        return USER_MISTAKE
    except click.Abort:
        click.echo("Stopped.", err=True)
        return 130
    return 0
