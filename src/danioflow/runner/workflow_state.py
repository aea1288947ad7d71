"""What the rule files need from Snakemake's `workflow` object."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from snakemake.logging import logger

from danioflow.config.anchoring import anchor_new_corrections
from danioflow.config.study import Study, load_study
from danioflow.core.errors import InputError, format_list
from danioflow.runner.job import RUN_PID_VARIABLE
from danioflow.runner.lock import get_study_lock


def prepare_study(workflow: Any, config: Mapping[str, Any]) -> Study:
    """Load the study that `workflow` runs, or exit with its input errors.

    `config` is Snakemake's, which is used only if another workflow imports this one as a module.
    """
    try:
        if workflow.modifier.is_main_snakefile():
            # The files are read again, since Snakemake's parser turns the label 0.10 into 0.1.
            files = workflow.config_settings.configfiles
            study = load_study(files, workflow.config_settings.config if files else config)
        else:
            study = load_study(None if "recordings" in config else (), config)
    except InputError as error:
        sys.exit(str(error))
    if workflow.is_main_process:
        anchor_new_corrections(study)
        notes = {name: study.tracking_origins[name].absence_note for name in study.absent_videos}
        for note in dict.fromkeys(notes.values()):
            logger.warning(f"{format_list(name for name in notes if notes[name] == note)}: {note}")
    return study


def get_deployment_methods(workflow: Any) -> set[str]:
    """Return the values of `--sdm` in upper case, such as CONDA."""
    return {method.name for method in workflow.deployment_settings.deployment_method}


def compute_threads(workflow: Any, job_count: int) -> int:
    """Divide `--cores` among `job_count` concurrent jobs. A Slurm job keeps its allocation.

    A submitted job parses the workflow again on its node, with `--cores all`. That is the size of
    the allocation where Slurm sets CPU affinity, and of the whole node elsewhere.
    """
    if workflow.remote_exec and (cpu_count := int(os.environ.get("SLURM_CPUS_PER_TASK", 0))):
        workflow.register_resource("_cores", cpu_count)
        return cpu_count
    cores = workflow.resource_settings.cores or 1  # None under `--report` and `--lint`
    return max(1, cores // max(1, job_count))


def start_run(workflow: Any) -> None:
    """Hold the study's lock, under plain `snakemake` too, and tie local jobs to this process."""
    get_study_lock(Path.cwd()).acquire()
    if workflow.local_exec:
        os.environ[RUN_PID_VARIABLE] = str(os.getpid())


def remove_stale_outputs(workflow: Any) -> None:
    """Remove the results that were made from an earlier output of a job that has now failed."""
    for level in workflow.dag.toposorted(set(workflow.dag.needrun_jobs())):
        for job in level:
            if not all(Path(path).exists() for path in job.input):
                for path in map(Path, job.output):
                    path.unlink(missing_ok=True)
