from pathlib import Path

from danioflow.config.model import Config
from danioflow.config.sections import build_sections
from danioflow.io.provenance import collect_versions, merge_versions
from danioflow.report.page import write_report
from danioflow.report.workbook import write_workbook
from danioflow.runner.job import run_job

with run_job(snakemake) as job:
    config, page = job.decode_param("config", Config), Path(job.output.page)
    versions = merge_versions([job.get_versions(), *collect_versions(job.input).values()])
    sections = build_sections(config, job.read_metadata(), page.parent, versions)
    write_report(page, sections, config.title, config.simulated)
    write_workbook(sections, page.parent, job.output.workbook)
