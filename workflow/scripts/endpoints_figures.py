from danioflow.endpoints.columns import EndpointColumn
from danioflow.endpoints.figures.results import TABLE_NAMES, draw_figures
from danioflow.endpoints.outputs import LABEL_COLUMNS
from danioflow.figures.theme import save_figure
from danioflow.runner.job import run_job
from danioflow.study.summary import SelectionSummary
from danioflow.tables import read_csv

with run_job(snakemake) as job:
    summary, columns = (
        job.read_json("summary", SelectionSummary),
        job.read_json("columns", list[EndpointColumn]),
    )
    tables = {name: read_csv(job.input[f"{name}_table"], LABEL_COLUMNS) for name in TABLE_NAMES}
    for name, figure in draw_figures(tables, columns, summary):
        save_figure(figure, job.output[f"{name}_figure"])
