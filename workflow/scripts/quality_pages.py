from pathlib import Path

from danioflow.quality.files import read_checks
from danioflow.quality.report import build_recording_pages
from danioflow.report.page import write_checks
from danioflow.runner.job import run_job

with run_job(snakemake) as job:
    tables = {name: read_checks(path) for name, path in job.input.items()}
    directory = Path(job.input.animals).parent
    for section in build_recording_pages(directory, **tables):
        write_checks(directory / f"{section.title}.html", section, job.params.simulated)
