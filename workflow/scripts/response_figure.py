from danioflow.figures.theme import save_figure
from danioflow.response.figures import draw_response
from danioflow.response.summary import ResponseSummary
from danioflow.runner.job import run_job
from danioflow.tables import read_csv

with run_job(snakemake) as job:
    figure = draw_response(read_csv(job.input.curves), job.read_json("summary", ResponseSummary))
    save_figure(figure, job.output.figure)
