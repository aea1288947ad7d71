from danioflow.core.recording import RecordingInfo
from danioflow.io.store import read_chunks
from danioflow.quality.checks import check_recording
from danioflow.runner.job import run_job
from danioflow.study.model import Recording
from danioflow.tables import write_tables

with run_job(snakemake) as job:
    checks = check_recording(
        read_chunks(job.input.tracks),
        read_chunks(job.input.activity),
        job.read_json("info", RecordingInfo),
        job.decode_param("recording", Recording),
    )
    write_tables(checks._asdict(), job.output)
