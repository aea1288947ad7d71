import pandas as pd

from danioflow.repertoire.sample import fit_candidates
from danioflow.repertoire.settings import RepertoireSettings
from danioflow.runner.job import run_job
from danioflow.tables import write_csv

with run_job(snakemake) as job:
    moving, settings = (
        pd.read_parquet(job.input.moving),
        job.decode_param("settings", RepertoireSettings),
    )
    sample, mixtures = fit_candidates(moving, settings.sample_windows, job.params.seed)
    sample.write(job.output.sample)
    write_csv(mixtures, job.output.mixtures)
