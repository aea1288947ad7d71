import pandas as pd

from danioflow.influence.group_tests import run_group_tests
from danioflow.influence.scores import build_score_tables
from danioflow.influence.summary import InfluenceSummary
from danioflow.runner.job import run_job
from danioflow.study.confounding import join_quality
from danioflow.tables import read_csv, write_tables

with run_job(snakemake) as job:
    links, profiles = read_csv(job.input.trials), read_csv(job.input.profiles)
    tables = build_score_tables(links, profiles, job.read_json("summary", InfluenceSummary))
    focal, surrogates = pd.read_parquet(job.input.focal), read_csv(job.input.surrogates)
    tables["tests"] = run_group_tests(tables["directions"], focal, surrogates)
    tables["endpoints"] = join_quality(tables["endpoints"], focal)
    write_tables(tables, job.output)
