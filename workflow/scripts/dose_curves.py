import pandas as pd

from danioflow.dose.series import add_doses, fit_series
from danioflow.dose.settings import DoseSettings
from danioflow.dose.summary import DoseSummary
from danioflow.runner.job import run_job
from danioflow.tables import read_csv, write_csv

with run_job(snakemake) as job:
    summary, settings = (
        job.read_json("summary", DoseSummary),
        job.decode_param("settings", DoseSettings),
    )
    animals = add_doses(pd.read_parquet(job.input.trials), summary.doses)
    potency, curves = fit_series(animals, read_csv(job.input.tests), settings)
    write_csv(potency, job.output.potency)
    write_csv(curves, job.output.curves)
