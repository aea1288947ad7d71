from msgspec.structs import replace

from danioflow.core.recording import RecordingSource
from danioflow.io.store import write_json
from danioflow.motion.corrections.row import Correction
from danioflow.motion.settings import ActivitySettings
from danioflow.readers.importer import import_export
from danioflow.readers.settings import ImportSettings
from danioflow.runner.job import run_job

with run_job(snakemake) as job:
    info = import_export(
        job.wildcards.recording,
        job.decode_param("source", RecordingSource),
        job.decode_param("settings", ImportSettings),
        job.decode_param("corrections", list[Correction]),
        job.params.locations,
        job.decode_param("activity", ActivitySettings),
    )
    write_json(job.output.info, replace(info, software=job.get_versions()))
