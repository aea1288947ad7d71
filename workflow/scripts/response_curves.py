import pandas as pd

from danioflow.response.curves import compute_response_curves
from danioflow.response.model import Fit, build_model_layout
from danioflow.response.settings import ResponseSettings
from danioflow.runner.job import run_job
from danioflow.tables import write_csv

with run_job(snakemake) as job:
    windows, settings = (
        pd.read_parquet(job.input.windows),
        job.decode_param("settings", ResponseSettings),
    )
    fit, layout = (
        job.read_json("fits", dict[str, Fit])["default"],
        build_model_layout(windows, settings, "default"),
    )
    write_csv(compute_response_curves(windows, fit, layout), job.output.curves)
