from danioflow.figures.theme import save_figure
from danioflow.runner.job import run_job
from danioflow.states.figures.decoding import (
    draw_distributions,
    draw_occupancy,
    draw_probabilities,
    draw_tracks,
)
from danioflow.states.summary import StatesSummary
from danioflow.tables import read_csv

with run_job(snakemake) as job:
    summary = job.read_json("summary", StatesSummary)
    infos = job.read_metadata()
    occupancy, groups = read_csv(job.input.occupancy), read_csv(job.input.groups)
    save_figure(draw_occupancy(occupancy, groups, summary), job.output.occupancy)
    save_figure(
        draw_distributions(read_csv(job.input.distributions), summary), job.output.distributions
    )
    save_figure(draw_tracks(read_csv(job.input.tracks), infos, summary), job.output.tracks)
    save_figure(
        draw_probabilities(read_csv(job.input.probabilities), summary), job.output.probabilities
    )
