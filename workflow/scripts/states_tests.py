import pandas as pd

from danioflow.io.store import write_json
from danioflow.runner.job import run_job
from danioflow.states.models import select_model
from danioflow.states.refits import run_permutation_tests
from danioflow.states.settings import StatesSettings
from danioflow.tables import read_csv, write_csv

with run_job(snakemake) as job:
    speeds, settings = (
        pd.read_parquet(job.input.speeds),
        job.decode_param("settings", StatesSettings),
    )
    tests, refits = run_permutation_tests(
        speeds, settings, job.params.seed, job.threads, job.create_progress_callback()
    )
    write_csv(tests, job.output.tests)
    write_csv(refits, job.output.permutations)
    models, parameters = read_csv(job.input.models), read_csv(job.input.parameters)
    write_json(job.output.choice, select_model(models, parameters, tests, settings))
