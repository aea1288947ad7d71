"""Snakemake with the options, the lock and the display of `danioflow run`."""

import io
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import ExitStack, chdir, redirect_stderr, redirect_stdout
from pathlib import Path

from rich.console import Console
from snakemake.cli import args_to_api, parse_args
from snakemake.exceptions import CliException, WorkflowError
from snakemake.settings.types import MaxJobsPerTimespan
from snakemake.utils import available_cpu_count

from danioflow import snakefile
from danioflow.config.preflight import run_preflight
from danioflow.core.errors import InputError
from danioflow.io.paths import REPORT_PATH
from danioflow.runner.display import Display
from danioflow.runner.fork_server import fork_jobs
from danioflow.runner.job import DISPLAY_VARIABLE
from danioflow.runner.lock import lock_study
from danioflow.runner.log_plugin import register_display

_MIN_SCHEDULER_CANDIDATES = 16
# Snakemake keeps the last of an option given twice, so the user's options take precedence.
_DEFAULT_ARGUMENTS = [
    *("--scheduler", "greedy"),  # the other starts a solver for every choice
    "--keep-going",
    "--rerun-incomplete",
]
# With any of these, Snakemake's own output is what the user asked for.
_VERBOSE_OPTIONS = "verbose printshellcmds debug debug_dag quiet logger show_failed_logs"
_READ_ONLY_OPTIONS = (
    "dryrun lint list_rules list_target_rules dag rulegraph filegraph d3dag summary "
    "detailed_summary list_changes list_untracked list_conda_envs print_compilation"
)
_SUBSET_OPTIONS = "targets until omit_from directory config configfile"
_MAINTENANCE_OPTIONS = (
    "report unlock touch delete_all_output cleanup_metadata conda_create_envs_only"
)


def run_workflow(arguments: Sequence[str], require_full_study: bool = False) -> bool:
    """Run Snakemake with the command-line `arguments`, and return whether it succeeded.

    With `require_full_study`, raise InputError for any option that would build something else.
    """
    try:
        parser, options = parse_args(["--snakefile", snakefile(), *_DEFAULT_ARGUMENTS, *arguments])
    except (CliException, WorkflowError) as error:
        raise InputError(str(error)) from None
    if require_full_study and _has_any_option(
        options, f"{_SUBSET_OPTIONS} {_READ_ONLY_OPTIONS} {_MAINTENANCE_OPTIONS}"
    ):
        raise InputError("an archive is of the whole study in this directory; remove the options")
    _configure_scheduler(options, parser)
    directory = Path(options.directory or "").resolve()
    if not (options.configfile or options.config):
        with chdir(directory):
            run_preflight()
    if _has_any_option(options, _READ_ONLY_OPTIONS):
        return bool(args_to_api(options, parser))

    display = Display(Console(stderr=True))
    runs_jobs = not _has_any_option(options, _MAINTENANCE_OPTIONS)
    uses_display = runs_jobs and not _has_any_option(options, _VERBOSE_OPTIONS)
    with ExitStack() as stack:
        stack.enter_context(lock_study(directory, display.print_message))
        if uses_display:
            os.environ[DISPLAY_VARIABLE] = "1"
            options.logger = [register_display(display)]
            if options.software_deployment_method or options.use_conda:
                display.print_message("Creating any missing software environment can take minutes.")
            stack.enter_context(display.show_progress())
            stack.enter_context(fork_jobs(lambda: display.job_count, display.record_exit))
        succeeded = bool(args_to_api(options, parser))
    if uses_display:
        display.print_outcome(succeeded, options.targets)
    if succeeded and runs_jobs and set(options.targets) <= {"all", "report", REPORT_PATH}:
        display.print_message(f"The report is {directory / REPORT_PATH}")
    elif display.job_count and (directory / REPORT_PATH).exists():
        display.print_message("The report may now be out of date. `danioflow run` updates it.")
    return succeeded


def list_result_files() -> list[Path]:
    """Return the existing outputs of the study's jobs, without those of earlier settings."""
    with redirect_stdout(io.StringIO()) as table, redirect_stderr(io.StringIO()):
        run_workflow(["--summary"])
    paths = (Path(row.partition("\t")[0]) for row in table.getvalue().splitlines()[1:])
    return [path for path in paths if path.parts[:1] == ("results",) and path.exists()]


def _configure_scheduler(options: Namespace, parser: ArgumentParser) -> None:
    """Use all cores, and keep the time for scheduling linear in the number of jobs."""
    if not (options.cores or options.jobs):
        options.cores = available_cpu_count()
    # By default, the scheduler considers every waiting job each time that one ends.
    options.scheduler_subsample = options.scheduler_subsample or _MIN_SCHEDULER_CANDIDATES + (
        options.jobs or options.cores
    )
    # Under a limit, each job that ends leaves a timer, which wakes the scheduler once a second
    # for the rest of the run. Snakemake's own limit, 100 jobs a second, is never met.
    default = MaxJobsPerTimespan.parse_choice(parser.get_default("max_jobs_per_timespan"))
    if vars(options.max_jobs_per_timespan) == vars(default):
        options.max_jobs_per_timespan = None


def _has_any_option(options: Namespace, names: str) -> bool:
    return any(getattr(options, name) for name in names.split())
