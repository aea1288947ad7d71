from danioflow.figures.theme import save_figure
from danioflow.runner.job import run_job
from danioflow.states.figures.diagnostics import (
    draw_parameters,
    draw_permutations,
    draw_residuals,
    draw_robustness,
)
from danioflow.states.summary import SelectedModel, StatesSummary
from danioflow.tables import read_csv

with run_job(snakemake) as job:
    summary, estimates = (
        job.read_json("summary", StatesSummary),
        job.read_json("choice", SelectedModel).parameters,
    )
    permutations, tests = read_csv(job.input.permutations), read_csv(job.input.tests)
    save_figure(draw_parameters(read_csv(job.input.parameters), summary), job.output.parameters)
    save_figure(draw_permutations(permutations, tests), job.output.permutations)
    save_figure(
        draw_robustness(read_csv(job.input.robustness), estimates, summary), job.output.robustness
    )
    save_figure(draw_residuals(read_csv(job.input.residuals)), job.output.residuals)
