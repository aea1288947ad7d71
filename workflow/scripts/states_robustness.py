import pandas as pd

from danioflow.runner.job import run_job
from danioflow.states.refits import refit_subsamples
from danioflow.states.settings import StatesSettings
from danioflow.states.summary import SelectedModel
from danioflow.tables import write_csv

with run_job(snakemake) as job:
    speeds, settings = (
        pd.read_parquet(job.input.speeds),
        job.decode_param("settings", StatesSettings),
    )
    selected = job.read_json("choice", SelectedModel)
    refits = refit_subsamples(
        speeds, selected, settings, job.params.seed, job.threads, job.create_progress_callback()
    )
    write_csv(refits, job.output.robustness)
