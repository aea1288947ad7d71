from functools import partial

from msgspec.structs import replace

from danioflow.core.recording import RecordingSource
from danioflow.io.checksums import get_checksum
from danioflow.io.store import TRACKS_SCHEMA, write_chunks
from danioflow.runner.job import run_job
from danioflow.study.stored_tracks import write_origin
from danioflow.tracking.pipeline import track_recording
from danioflow.tracking.settings import TrackingSettings

with run_job(snakemake) as job:
    source, settings = (
        job.decode_param("source", RecordingSource),
        job.decode_param("settings", TrackingSettings),
    )
    write = partial(write_chunks, job.output.tracks, schema=TRACKS_SCHEMA)
    info = track_recording(
        source, settings, write, threads=job.threads, progress=job.create_progress_callback()
    )
    job.validate_inputs_unchanged()
    checksums = list(map(get_checksum, source.paths))
    info = replace(info, software=job.get_versions())
    write_origin(job.wildcards.recording, source, settings, checksums, info)
