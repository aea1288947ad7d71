import pandas as pd  # first, since in the lme4 environment numpy must load before pyarrow

from danioflow.io.store import write_json
from danioflow.response.model import METHODS, fit_model
from danioflow.response.settings import ResponseSettings
from danioflow.runner.job import run_job

with run_job(snakemake) as job:
    windows, settings = (
        pd.read_parquet(job.input.windows),
        job.decode_param("settings", ResponseSettings),
    )
    write_json(
        job.output.fits, {method: fit_model(windows, settings, method) for method in METHODS}
    )
