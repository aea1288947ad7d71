from danioflow.core.recording import RecordingInfo, RecordingSource
from danioflow.io.store import read_chunks
from danioflow.quality.figures.overlay import write_overlay
from danioflow.runner.job import run_job
from danioflow.video.source import read_frames

with run_job(snakemake) as job:
    frames, tracks = (
        read_frames(job.decode_param("source", RecordingSource)),
        read_chunks(job.input.tracks),
    )
    from_s = float(job.wildcards.start.strip("_s") or 0)
    write_overlay(
        job.output.clip, frames, tracks, job.read_json("info", RecordingInfo), from_s=from_s
    )
