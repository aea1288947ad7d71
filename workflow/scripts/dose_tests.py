import pandas as pd

from danioflow.dose.series import add_doses, summarize_series
from danioflow.dose.settings import DoseSettings
from danioflow.dose.trend import estimate_replicate_trends, run_dose_tests
from danioflow.endpoints.columns import EndpointColumn
from danioflow.io.store import write_json
from danioflow.runner.job import run_job
from danioflow.study.summary import SelectionSummary
from danioflow.tables import write_csv

with run_job(snakemake) as job:
    trials, settings = pd.read_parquet(job.input.trials), job.decode_param("settings", DoseSettings)
    columns = job.read_json("columns", list[EndpointColumn])
    summary = summarize_series(
        trials, columns, job.read_json("summary", SelectionSummary), settings
    )
    animals = add_doses(trials, summary.doses)
    tests = run_dose_tests(animals, list(summary.units), summary.withheld)
    write_csv(tests, job.output.tests)
    write_csv(estimate_replicate_trends(animals, tests), job.output.replicates)
    write_json(job.output.summary, summary)
