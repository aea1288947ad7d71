from danioflow.figures.theme import save_figure
from danioflow.figures.trace import draw_trace
from danioflow.runner.job import run_job
from danioflow.study.summary import SelectionSummary
from danioflow.tables import read_csv

with run_job(snakemake) as job:
    trace = read_csv(job.input.trace, labels=("panel", "event"))
    save_figure(draw_trace(trace, job.read_json("summary", SelectionSummary)), job.output.figure)
