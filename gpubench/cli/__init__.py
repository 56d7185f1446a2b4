"""The `gpubench` command. Each subcommand is a file here and a line below.

Those files import what does the work inside their function, so that `--help` stays instant.
"""

import signal
import sys
from types import FrameType
from typing import Annotated

import typer

from gpubench import __version__
from gpubench.cli.choose import choose
from gpubench.cli.compare import compare
from gpubench.cli.doctor import doctor
from gpubench.cli.paper import paper
from gpubench.cli.report import report
from gpubench.cli.run import run
from gpubench.errors import InputError, StorageError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command()(paper)
app.command()(choose)
app.command()(run)
app.command()(report)
app.command()(compare)
app.command()(doctor)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"gpubench {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    """Benchmark SVMs, random forests and neural networks on the GPU and the CPU.

    Exit status: 0 fine; 1 a case failed or a gate tripped; 2 bad usage or input.
    """


def _terminate(number: int, frame: FrameType | None) -> None:
    """Unwind as Ctrl-C does, so that the workers are stopped and the user is told how to go on."""
    raise SystemExit(128 + number)


def main() -> None:
    signal.signal(signal.SIGTERM, _terminate)
    # A label that the terminal cannot encode must not end a run.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="gpubench")
    except (InputError, StorageError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
