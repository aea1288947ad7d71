import pandas as pd

from danioflow.endpoints.columns import EndpointColumn
from danioflow.endpoints.contrasts import build_comparison_tables
from danioflow.endpoints.settings import EndpointSettings
from danioflow.runner.job import run_job
from danioflow.tables import write_csv

with run_job(snakemake) as job:
    trials, columns = (
        pd.read_parquet(job.input.trials),
        job.read_json("columns", list[EndpointColumn]),
    )
    settings = job.decode_param("settings", EndpointSettings)
    for name, table in build_comparison_tables(trials, columns, settings).items():
        write_csv(table, job.output[f"{name}_table"])
