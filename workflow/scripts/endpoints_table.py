from danioflow.endpoints.collect import build_study_table, read_measures, read_provided
from danioflow.endpoints.rule_inputs import Provider
from danioflow.endpoints.table import build_definitions
from danioflow.runner.job import run_job
from danioflow.study.model import Selection
from danioflow.tables import write_csv

with run_job(snakemake) as job:
    providers = job.decode_param("providers", list[Provider])
    sources = [read_measures(job.get_recording_paths("measures")), *read_provided(providers)]
    table = build_study_table(job.decode_param("study", Selection), job.read_metadata(), sources)
    write_csv(table.values, job.output.animals)
    write_csv(build_definitions(table.columns), job.output.definitions)
