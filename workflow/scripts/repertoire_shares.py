import pandas as pd

from danioflow.repertoire.serialization import Repertoire
from danioflow.repertoire.time_budget import build_time_budget_tables
from danioflow.runner.job import run_job
from danioflow.tables import read_csv, write_tables

with run_job(snakemake) as job:
    repertoire, trials = job.read_json("repertoire", Repertoire), pd.read_parquet(job.input.trials)
    labels = pd.Categorical(read_csv(job.input.labels, ["cluster"])["cluster"], repertoire.labels)
    windows = pd.read_parquet(job.input.windows)
    write_tables(build_time_budget_tables(windows, labels, trials, repertoire.window_s), job.output)
