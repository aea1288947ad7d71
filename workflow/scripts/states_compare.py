import pandas as pd

from danioflow.runner.job import run_job
from danioflow.states.occupancy import build_occupancy_tables
from danioflow.states.summary import SelectedModel, StatesSummary
from danioflow.tables import write_tables

with run_job(snakemake) as job:
    decoded, trials = pd.read_parquet(job.input.decoded), pd.read_parquet(job.input.trials)
    model, step_s = (
        job.read_json("choice", SelectedModel).model,
        job.read_json("summary", StatesSummary).step_s,
    )
    write_tables(build_occupancy_tables(decoded, trials, model, step_s), job.output)
