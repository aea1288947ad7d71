import pandas as pd

from danioflow.io.store import write_json
from danioflow.repertoire.model_selection import select_repertoire
from danioflow.repertoire.sample import Sample
from danioflow.repertoire.summary import RepertoireSummary
from danioflow.runner.job import run_job
from danioflow.tables import write_csv

with run_job(snakemake) as job:
    moving, sample = pd.read_parquet(job.input.moving), Sample.read(job.input.sample)
    summary = job.read_json("summary", RepertoireSummary)
    repertoire, candidates = select_repertoire(moving, sample, summary, job.params.seed)
    write_json(job.output.fit, repertoire)
    write_csv(candidates, job.output.candidates)
