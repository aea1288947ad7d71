from danioflow.core.recording import RecordingSource
from danioflow.runner.job import run_job
from danioflow.simulate.demo import simulate_recording
from danioflow.study.model import Recording

with run_job(snakemake) as job:
    recording, source = job.decode_param("entry", tuple[Recording, RecordingSource])
    simulate_recording(recording, source, job.params.seed)
