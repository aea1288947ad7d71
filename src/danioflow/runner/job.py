"""The runtime of every workflow script: its log, parameters, provenance and error reporting."""

import gc
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from danioflow.core.errors import InputError
from danioflow.core.recording import RecordingInfo
from danioflow.io.checksums import get_checksum
from danioflow.io.provenance import JobSpec, compute_checksums, get_versions, write_record

if TYPE_CHECKING:
    pass


PROGRESS_PREFIX, FAILURE_PREFIX = (
    "Progress: ",
    "Failed: ",
)  # of the log's lines that the display reads
DISPLAY_VARIABLE = "DANIOFLOW_DISPLAY"  # set where that display is on the terminal
RUN_PID_VARIABLE = "DANIOFLOW_RUN_PID"  # the process that started the local jobs
_PROGRESS_INTERVAL_S = 5
_MIN_PROGRESS = 0.002  # earlier progress is calibration and compiling, and predicts no rate


class Job:
    """The `snakemake` object of a script, with its parameters decoded."""

    def __init__(self, snakemake: Any) -> None:
        self.input, self.output = snakemake.input, snakemake.output
        self.params, self.wildcards = snakemake.params, snakemake.wildcards
        self.threads: int = snakemake.threads
        self.name = " ".join([snakemake.rule, *snakemake.wildcards])
        self.spec = JobSpec(self.input, self.output, dict(self.params.items()))
        self.input_checksums: dict[str, str] = {}

    def get_versions(self) -> dict[str, str]:
        """Return the versions of the software that this job uses."""
        return get_versions(self.spec.code.libraries)

    def validate_inputs_unchanged(self) -> None:
        """Raise InputError if an input was written to after the job started."""
        for path, checksum in self.input_checksums.items():
            if get_checksum(path) != checksum:
                raise InputError(f"{path} changed while it was read; run again once it is complete")

    def decode_param[T](self, name: str, value_type: type[T]) -> T:
        """Decode the JSON parameter `name` as `value_type`."""
        return msgspec.json.decode(self.params[name], type=value_type)

    def read_json[T](self, name: str, value_type: type[T]) -> T:
        """Read the JSON input `name` as `value_type`."""
        return msgspec.json.decode(Path(self.input[name]).read_bytes(), type=value_type)

    def get_recording_paths(self, name: str) -> dict[str, Path]:
        """Return the paths of the input list `name`, by the recording that each is named after."""
        return {Path(path).stem: Path(path) for path in self.input[name]}

    def read_metadata(self) -> dict[str, RecordingInfo]:
        """Read each recording's metadata from the input list `infos`."""
        paths = self.get_recording_paths("infos").items()
        return {
            name: msgspec.json.decode(path.read_bytes(), type=RecordingInfo) for name, path in paths
        }

    def create_progress_callback(self) -> Callable[[float], None]:
        """Return a callback that takes the fraction done, and logs the time remaining."""
        start_s = reported_s = 0.0

        def report_progress(fraction: float) -> None:
            nonlocal start_s, reported_s
            now_s = time.monotonic()
            if fraction < _MIN_PROGRESS or not start_s:
                start_s = reported_s = now_s
            elif now_s - reported_s >= _PROGRESS_INTERVAL_S and fraction < 1:
                reported_s, remaining_s = now_s, (now_s - start_s) * (1 - fraction) / fraction
                remaining = (
                    f"{remaining_s / 60:.0f} min" if remaining_s > 90 else f"{remaining_s:.0f} s"
                )
                print(f"{PROGRESS_PREFIX}{fraction:.0%}, about {remaining} left", flush=True)
                _print_to_terminal(f"{self.name}: {fraction:.0%}, about {remaining} left")

        return report_progress


@contextmanager
def run_job(snakemake: Any) -> Iterator[Job]:
    """Run a script's body with its output in the rule's log, and record its provenance.

    On failure, remove the outputs, print one line that names the log, and exit.
    """
    job, path = Job(snakemake), Path(snakemake.log[0])
    os.environ["OPENCV_FOR_THREADS_NUM"] = str(job.threads)
    if run := os.environ.get(RUN_PID_VARIABLE):
        threading.Thread(target=_exit_with_process, args=(int(run),), daemon=True).start()
    try:
        with path.open("w", encoding="utf-8") as log, redirect_stdout(log), redirect_stderr(log):
            job.input_checksums = compute_checksums(job.input)
            yield job
            job.validate_inputs_unchanged()
            write_record(job.spec, job.input_checksums)
    except (Exception, KeyboardInterrupt) as error:
        # With a full disk, Snakemake may not get as far as removing them.
        for output in map(Path, job.output):
            with suppress(OSError):
                output.unlink()
        if isinstance(error, KeyboardInterrupt):
            sys.exit(130)
        is_input_error = isinstance(error, InputError)
        cause = str(error) if is_input_error else f"{type(error).__name__}: {error}"
        try:
            with path.open("a", encoding="utf-8") as log:
                log.write(
                    f"{'' if is_input_error else traceback.format_exc()}{FAILURE_PREFIX}{cause}\n"
                )
        except OSError:
            os.environ.pop(DISPLAY_VARIABLE, None)
        _print_to_terminal(f"Error in {job.name}: {cause}\n(log: {path})")
        sys.exit(1)
    gc.freeze()  # skips the garbage collector's last pass, a sixth of a short job


def _print_to_terminal(text: str) -> None:
    if DISPLAY_VARIABLE not in os.environ:
        print(text, file=sys.__stderr__, flush=True)


def _exit_with_process(pid: int) -> None:
    """Exit when process `pid` does, or this job could write into the files of the next run."""
    import psutil

    with suppress(psutil.NoSuchProcess):
        run = psutil.Process(pid)
        while run.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    os._exit(1)
