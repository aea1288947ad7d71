from danioflow.quality.files import read_checks_by_recording
from danioflow.quality.study import check_study
from danioflow.runner.job import run_job
from danioflow.study.model import Selection
from danioflow.tables import write_tables

with run_job(snakemake) as job:
    animals, lights = map(read_checks_by_recording, (job.input.animals, job.input.lights))
    checks = check_study(job.decode_param("study", Selection), job.read_metadata(), animals, lights)
    write_tables(checks._asdict(), job.output)
