import pandas as pd

from danioflow.response.contrasts import build_contrast_tables
from danioflow.response.model import Fit
from danioflow.response.settings import ResponseSettings
from danioflow.runner.job import run_job
from danioflow.tables import write_tables

with run_job(snakemake) as job:
    windows, settings = (
        pd.read_parquet(job.input.windows),
        job.decode_param("settings", ResponseSettings),
    )
    write_tables(
        build_contrast_tables(windows, job.read_json("fits", dict[str, Fit]), settings), job.output
    )
