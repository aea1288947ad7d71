"""Patches that decide which jobs are outdated, and that quote the interpreter's path.

If a private attribute that one relies on has changed, Snakemake behaves as it would without it.
"""

import math
import shlex
import sys
from collections.abc import AsyncIterator
from functools import cache
from typing import Any

from snakemake.logging import logger

from danioflow.core.errors import format_list
from danioflow.io.provenance import Change, JobSpec, find_change
from danioflow.runner.patching import Method, wrap_attribute
from danioflow.runner.workflow_state import get_deployment_methods

_CURRENT_JOBS = "danioflow_current_jobs"  # an attribute that is added to the DAG
_FALLBACK_WARNING = (
    "This version of Snakemake does not let danioflow compare results with their provenance, so "
    "Snakemake's own records decide what runs."
)
_CHANGE_DESCRIPTIONS = {
    "record": "nothing records what the outputs were made from",
    "params": "{names}",
    "software": "the version of {names}",
    "inputs": "the content of {names}",
    "outputs": "{names} is not as the job wrote it",
}


@cache
def install_hooks() -> None:
    """Adapt Snakemake to this workflow. The Snakefile calls it, so it holds for any launcher."""
    wrap_attribute("snakemake.script:PythonScript", "_execute_cmd", _quote_script_interpreter)
    executor = "snakemake_interface_executor_plugins.executors.real:RealExecutor"
    wrap_attribute(executor, "format_job_exec", _quote_job_interpreter)
    job = "snakemake.jobs:Job"
    wrap_attribute(job, "output_mintime", _ignore_input_dates)
    wrap_attribute(job, "outputs_older_than_script_or_notebook", _ignore_script_date)
    if not wrap_attribute("snakemake.dag:DAG", "update_needrun", _schedule_changed_jobs):
        logger.warning(_FALLBACK_WARNING)


def _has_provenance(job: Any) -> bool:
    """Distinguish this workflow's scripts from target rules, and from an importing workflow's."""
    return str(job.rule.params.get("code", "")).startswith('{"fingerprint":')


def _schedule_changed_jobs(update_needrun: Method) -> Method:
    """Give each job that differs from its provenance record a reason to run."""

    async def update_with_provenance(dag: Any, *args: Any, **kwargs: Any) -> None:
        try:
            if dag.workflow.is_main_process:
                _mark_changed_jobs(dag)
        except AttributeError, TypeError:
            logger.warning(_FALLBACK_WARNING)
        await update_needrun(dag, *args, **kwargs)

    return update_with_provenance


def _mark_changed_jobs(dag: Any) -> None:
    is_deployed = bool(get_deployment_methods(dag.workflow))
    outdated: set[Any] = set()
    for job in (job for level in dag.toposorted() for job in level):
        # Snakemake reruns whatever depends on an outdated job, so those inputs need no hashing.
        if dag.reason(job) or not outdated.isdisjoint(dag.job_dependencies(job)):
            outdated.add(job)
        elif _has_provenance(job) and not _is_current(job):
            spec = JobSpec(job.input, job.output, dict(job.params.items()))
            if change := find_change(spec, compare_software=not is_deployed):
                _set_reason(dag.reason(job), change)
                outdated.add(job)
            else:
                vars(dag).setdefault(_CURRENT_JOBS, set()).add(job)


def _is_current(job: Any) -> bool:
    """Whether `job` was found to match its provenance record."""
    return job in getattr(getattr(job, "dag", None), _CURRENT_JOBS, ())


def _set_reason(reason: Any, change: Change) -> None:
    if change.cause == "missing":
        reason.missing_output.update(change.names)
    elif change.cause == "code":
        reason.code_changed = True
    else:
        description = _CHANGE_DESCRIPTIONS[change.cause]
        reason.params_changed = description.format(names=format_list(change.names))


def _ignore_input_dates(output_mintime: property) -> property:
    """A copied or restored input has a new date, and only its content matters."""

    async def get_output_mintime(job: Any) -> float | None:
        return math.inf if _is_current(job) else await output_mintime.__get__(job)

    return property(get_output_mintime)


def _ignore_script_date(iter_older_outputs: Method) -> Method:
    """A script's date is that of its installation, and the `code` parameter covers its edits."""

    async def iter_outputs(job: Any) -> AsyncIterator[Any]:
        if not _is_current(job):
            async for output in iter_older_outputs(job):
                yield output

    return iter_outputs


def _quote_script_interpreter(execute: Method) -> Method:
    """Snakemake does not quote the interpreter's path, which may contain a space."""
    return lambda script, command, *args, **kwargs: execute(
        script, command.replace("{py_exec} ", "{py_exec:q} "), *args, **kwargs
    )


def _quote_job_interpreter(format_command: Method) -> Method:
    """The same for the command that a cluster's job runs."""
    return lambda *args, **kwargs: format_command(*args, **kwargs).replace(
        f"{sys.executable} -m", f"{shlex.quote(sys.executable)} -m"
    )
