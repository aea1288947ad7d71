from pathlib import Path

from msgspec.structs import replace

from danioflow.io.store import write_json
from danioflow.motion.corrections.row import Correction
from danioflow.motion.finalize import finalize_tracks
from danioflow.motion.settings import ActivitySettings
from danioflow.runner.job import run_job
from danioflow.study.stored_tracks import TrackingOrigin

with run_job(snakemake) as job:
    info = job.read_json("origin", TrackingOrigin).info
    info = finalize_tracks(
        job.wildcards.recording,
        Path(job.input.tracks),
        replace(info, notes=(*info.notes, *job.params.notes)),
        job.decode_param("corrections", list[Correction]),
        job.params.locations,
        job.decode_param("activity", ActivitySettings),
    )
    write_json(job.output.info, info)
