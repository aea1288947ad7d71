from shutil import copyfile

from danioflow.runner.job import run_job

with run_job(snakemake) as job:
    for stored, result in zip(job.input, job.output, strict=True):
        copyfile(stored, result)
