from danioflow.core.recording import RecordingInfo
from danioflow.figures.theme import save_figure
from danioflow.quality.figures.checks import draw_checks
from danioflow.quality.files import read_checks
from danioflow.runner.job import run_job
from danioflow.study.model import Recording

with run_job(snakemake) as job:
    tables = [read_checks(job.input[name]) for name in ("animals", "timeline", "light")]
    figure = draw_checks(
        *tables, job.read_json("info", RecordingInfo), job.decode_param("recording", Recording)
    )
    save_figure(figure, job.output.figure)
