from danioflow.figures.theme import save_figure
from danioflow.repertoire.constants import INTERNAL_MEASURES, STABILITY_MEASURES
from danioflow.repertoire.figures.reference_method import (
    draw_dendrogram,
    draw_distributions,
    draw_measures,
)
from danioflow.repertoire.summary import RepertoireSummary
from danioflow.runner.job import run_job
from danioflow.tables import read_csv

with run_job(snakemake) as job:
    summary = job.read_json("summary", RepertoireSummary)
    save_figure(
        draw_distributions(read_csv(job.input.distributions), summary), job.output.distributions
    )
    save_figure(draw_measures(read_csv(job.input.internal), INTERNAL_MEASURES), job.output.internal)
    save_figure(
        draw_measures(read_csv(job.input.stability), STABILITY_MEASURES), job.output.stability
    )
    save_figure(draw_dendrogram(read_csv(job.input.dendrogram)), job.output.dendrogram)
