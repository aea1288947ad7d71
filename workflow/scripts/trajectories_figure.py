from danioflow.core.recording import RecordingInfo
from danioflow.figures.theme import save_figure
from danioflow.io.store import read_chunks
from danioflow.quality.figures.trajectories import draw_trajectories
from danioflow.runner.job import run_job
from danioflow.tables import write_csv

with run_job(snakemake) as job:
    figure, points = draw_trajectories(
        read_chunks(job.input.tracks), job.read_json("info", RecordingInfo)
    )
    save_figure(figure, job.output.figure)
    write_csv(points.to_pandas(), job.output.data)
