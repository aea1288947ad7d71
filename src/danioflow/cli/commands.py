"""The commands: `danioflow init`, `check`, `run`, `archive` and `verify`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from danioflow import __version__
from danioflow.core.errors import InputError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

_PASS_EXTRA_ARGUMENTS = {"allow_extra_args": True, "ignore_unknown_options": True}
_CHECK_DIRECTORY = Path("results/check")


@contextmanager
def _report_errors() -> Iterator[None]:
    """Exit with a message, and no traceback, for an error that the user can fix."""
    try:
        yield
    except InputError as error:
        count = len(error.problems)
        sys.exit(f"{count} problem{'s' * (count > 1)}:\n{error}")
    except MemoryError:
        sys.exit("Out of memory; close other programs, or use a machine with more memory")
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}" if error.filename else str(error))


@app.callback(invoke_without_command=True)
def main(
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Zebrafish behaviour, from video or a tracker's export to figures and statistics."""
    if version:
        typer.echo(f"danioflow {__version__}")
        raise typer.Exit


@app.command()
@_report_errors()
def init(
    directory: Annotated[Path, typer.Argument(help="The study's directory.")] = Path(),
) -> None:
    """Draft a study's config and sheets from the recordings in a directory. Overwrites nothing."""
    from danioflow.cli.init import draft_study

    for line in draft_study(directory):
        typer.echo(line)


@app.command()
@_report_errors()
def check() -> None:
    """Show how the study and each recording are read, and list every problem."""
    from danioflow.cli.check import check_study

    for line in check_study(_CHECK_DIRECTORY):
        typer.echo(line)
    typer.echo("No problems. Next: danioflow run")


@app.command(context_settings=_PASS_EXTRA_ARGUMENTS)
@_report_errors()
def run(context: typer.Context) -> None:
    """Build the report, or only the TARGETs named first. Any further options go to Snakemake."""
    from danioflow.runner import launch

    if not launch.run_workflow(context.args):
        raise typer.Exit(1)


@app.command(context_settings=_PASS_EXTRA_ARGUMENTS)
@_report_errors()
def archive(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="A new .zip, .tar.gz or .tar file.")],
    videos: Annotated[bool, typer.Option("--videos", help="Include the videos too.")] = False,
) -> None:
    """Bring the results up to date, and pack all that a rerun needs. Takes `run`'s options."""
    from danioflow.archive.container import get_root_name
    from danioflow.archive.pack import pack_study
    from danioflow.config.study import load_study
    from danioflow.runner import launch
    from danioflow.runner.lock import lock_study

    get_root_name(file)
    if file.exists():
        raise InputError(f"{file} already exists; choose another name, or delete it")
    study = load_study()
    file.parent.mkdir(parents=True, exist_ok=True)
    with lock_study(Path(), typer.echo):
        if not launch.run_workflow(context.args, require_full_study=True):
            raise typer.Exit(1)
        pack_study(study, launch.list_result_files(), file, videos)
    typer.echo(f"The archive is {file.resolve()} ({file.stat().st_size / 1e6:,.1f} MB)")


@app.command()
@_report_errors()
def verify(
    path: Annotated[Path, typer.Argument(help="An archive, packed or unpacked.")],
) -> None:
    """Compare every file of an archive with its checksum."""
    from danioflow.archive.verify import verify_archive

    typer.echo(f"All {verify_archive(path)} files are as they were packed.")
