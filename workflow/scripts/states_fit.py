import pandas as pd

from danioflow.runner.job import run_job
from danioflow.states.models import build_model_table, build_parameter_table, fit_models
from danioflow.states.settings import StatesSettings
from danioflow.tables import write_csv

with run_job(snakemake) as job:
    speeds, settings = (
        pd.read_parquet(job.input.speeds),
        job.decode_param("settings", StatesSettings),
    )
    fits = fit_models(speeds, settings, job.params.seed, job.threads)
    write_csv(build_model_table(fits), job.output.models)
    write_csv(build_parameter_table(fits), job.output.parameters)
