import pandas as pd

from danioflow.runner.job import run_job
from danioflow.states.diagnostics import (
    decode_speeds,
    extract_time_course,
    sample_track_excerpts,
    summarize_residuals,
)
from danioflow.states.settings import StatesSettings
from danioflow.states.summary import SelectedModel, StatesSummary
from danioflow.tables import write_csv

with run_job(snakemake) as job:
    speeds, settings = (
        pd.read_parquet(job.input.speeds),
        job.decode_param("settings", StatesSettings),
    )
    selected = job.read_json("choice", SelectedModel)
    jitter_speed = job.read_json("summary", StatesSummary).jitter_speed
    filled = pd.read_parquet(job.input.filled)
    decoded = decode_speeds(speeds, selected, settings, job.params.seed, jitter_speed, filled)
    decoded.to_parquet(job.output.decoded)
    write_csv(summarize_residuals(decoded), job.output.residuals)
    write_csv(sample_track_excerpts(decoded), job.output.tracks)
    write_csv(extract_time_course(decoded), job.output.probabilities)
