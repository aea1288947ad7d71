import pandas as pd

from danioflow.endpoints.outputs import LABEL_COLUMNS
from danioflow.endpoints.power_analysis import plan_sample_sizes
from danioflow.endpoints.settings import EndpointSettings
from danioflow.runner.job import run_job
from danioflow.tables import read_csv, write_csv

with run_job(snakemake) as job:
    trials, settings = (
        pd.read_parquet(job.input.trials),
        job.decode_param("settings", EndpointSettings),
    )
    groups, comparisons = (
        read_csv(path, LABEL_COLUMNS) for path in (job.input.groups, job.input.comparisons)
    )
    write_csv(plan_sample_sizes(trials, groups, comparisons, settings), job.output.plan)
