from danioflow.core.recording import RecordingInfo
from danioflow.endpoints.measure import measure_endpoints
from danioflow.endpoints.measure_settings import Scope
from danioflow.io.store import read_chunks
from danioflow.runner.job import run_job
from danioflow.study.events import expand_events
from danioflow.study.model import Recording

with run_job(snakemake) as job:
    info, recording = job.read_json("info", RecordingInfo), job.decode_param("recording", Recording)
    measure_endpoints(
        read_chunks(job.input.activity),
        lambda: read_chunks(job.input.tracks),
        info,
        expand_events(recording, info),
        job.decode_param("scope", Scope),
        recording.factors["arena"],
        recording.name,
    ).write(job.output.measures)
