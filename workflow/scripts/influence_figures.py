from danioflow.figures.theme import save_figure
from danioflow.influence.figures.groups import draw_figures
from danioflow.influence.summary import InfluenceSummary, Scale
from danioflow.runner.job import run_job
from danioflow.tables import read_csv

with run_job(snakemake) as job:
    summary, scale = job.read_json("summary", InfluenceSummary), job.read_json("scale", Scale)
    for name, figure in draw_figures(lambda name: read_csv(job.input[name]), summary, scale):
        save_figure(figure, job.output[name])
