from danioflow.figures.theme import save_figure
from danioflow.repertoire.figures.clusters import (
    draw_ethogram,
    draw_examples,
    draw_profiles,
    draw_time_budgets,
)
from danioflow.repertoire.summary import RepertoireSummary
from danioflow.runner.job import run_job
from danioflow.tables import read_csv

with run_job(snakemake) as job:
    summary = job.read_json("summary", RepertoireSummary)
    tables = {
        name: read_csv(path, ["cluster", "state"])
        for name, path in job.input.items()
        if name != "summary"
    }
    names, paper = list(tables["clusters"]["cluster"]), tables["paper_examples"]
    save_figure(draw_examples(tables["examples"], names, summary.unit), job.output.examples)
    save_figure(
        draw_examples(paper, paper["cluster"].unique(), summary.unit), job.output.paper_examples
    )
    save_figure(
        draw_profiles(tables["profiles"], tables["clusters"], summary.unit), job.output.profiles
    )
    save_figure(draw_time_budgets(tables["shares"], tables["groups"], summary), job.output.shares)
    save_figure(draw_ethogram(tables["ethogram"], names, summary), job.output.ethogram)
