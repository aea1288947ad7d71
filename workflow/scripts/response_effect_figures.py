from danioflow.figures.theme import save_figure
from danioflow.response.figures import draw_amounts, draw_odds_ratios
from danioflow.response.summary import ResponseSummary
from danioflow.runner.job import run_job
from danioflow.tables import read_csv

with run_job(snakemake) as job:
    summary = job.read_json("summary", ResponseSummary)
    contrasts = read_csv(job.input["interactions" if summary.second_factor else "contrasts"])
    save_figure(draw_odds_ratios(contrasts, summary), job.output.contrasts)
    amounts, groups = read_csv(job.input.amounts), read_csv(job.input.groups)
    save_figure(draw_amounts(amounts, groups, summary), job.output.amounts)
