from functools import partial

import pandas as pd

from danioflow.io.store import create_track_loader
from danioflow.runner.job import run_job
from danioflow.states.settings import StatesSettings
from danioflow.states.speeds import measure_speeds
from danioflow.states.step_sensitivity import refit_at_other_steps
from danioflow.states.summary import SelectedModel, StatesSummary
from danioflow.study.model import Selection
from danioflow.tables import write_tables

with run_job(snakemake) as job:
    selection, settings = (
        job.decode_param("selection", Selection),
        job.decode_param("settings", StatesSettings),
    )
    read_tracks, step_s = (
        create_track_loader(job.get_recording_paths("tracks")),
        job.read_json("summary", StatesSummary).step_s,
    )
    measure = partial(measure_speeds, selection, job.read_metadata(), read_tracks)
    decoded = pd.read_parquet(job.input.decoded, columns=["speed", "state"])
    model, seed = job.read_json("choice", SelectedModel).model, job.params.seed
    tables = refit_at_other_steps(decoded, measure, step_s, model, settings, seed, job.threads)
    write_tables(tables, job.output)
