from danioflow.figures.theme import save_figure
from danioflow.quality.figures.checks import draw_recordings
from danioflow.quality.files import read_checks
from danioflow.runner.job import run_job

with run_job(snakemake) as job:
    save_figure(draw_recordings(read_checks(job.input.recordings)), job.output.figure)
