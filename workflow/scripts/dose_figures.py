from danioflow.dose.figures import draw_curves, draw_potencies
from danioflow.dose.summary import DoseSummary
from danioflow.figures.theme import save_figure
from danioflow.runner.job import run_job
from danioflow.tables import read_csv

with run_job(snakemake) as job:
    summary, potency = job.read_json("summary", DoseSummary), read_csv(job.input.potency)
    save_figure(draw_curves(read_csv(job.input.curves), potency, summary), job.output.curves)
    save_figure(draw_potencies(potency, summary), job.output.potency)
