from danioflow.core.recording import RecordingInfo
from danioflow.io.store import attach_metadata, read_chunks, write_chunks
from danioflow.motion.bout_table import BOUTS_SCHEMA, list_bouts
from danioflow.runner.job import run_job

with run_job(snakemake) as job:
    info = job.read_json("info", RecordingInfo)
    bouts = list_bouts(read_chunks(job.input.tracks), info)
    write_chunks(job.output.bouts, attach_metadata(bouts, info), BOUTS_SCHEMA)
