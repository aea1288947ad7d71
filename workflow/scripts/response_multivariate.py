import pandas as pd

from danioflow.response.multivariate import run_hotelling_tests, run_manova_tests
from danioflow.response.summary import ResponseSummary
from danioflow.runner.job import run_job
from danioflow.tables import write_csv

with run_job(snakemake) as job:
    windows, summary = pd.read_parquet(job.input.windows), job.read_json("summary", ResponseSummary)
    write_csv(run_hotelling_tests(windows), job.output.hotelling)
    write_csv(run_manova_tests(windows, summary.compare, summary.second_factor), job.output.manova)
