"""The progress display of `danioflow run`.

A job reports its progress and its failure through its log, which also works on a cluster.
"""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from danioflow.core.errors import format_list
from danioflow.runner.failures import describe_exit
from danioflow.runner.interrupts import INTERRUPTED
from danioflow.runner.job import FAILURE_PREFIX, PROGRESS_PREFIX

_LINE_INTERVAL_S = 15  # between progress lines, where the output is a file or a pipe
# After a job's failure, Snakemake repeats it as errors with these exception names.
_REPEATED_ERRORS = ("", "RuleException", "CalledProcessError", "WorkflowError")


class _RunningJob(NamedTuple):
    name: str
    log_path: str | None

    def read_log(self, prefix: str) -> str:
        """Return what follows the last `prefix` in the job's log, if any."""
        text = ""
        with suppress(OSError):
            text = Path(self.log_path).read_text("utf-8", "replace") if self.log_path else ""
        return text.rpartition(prefix)[2].strip() if prefix in text else ""


class Display:
    """Shows a progress bar, each failure's cause, and the outcome of a run on `console`."""

    def __init__(self, console: Console) -> None:
        self.console = console
        self.progress_bar = Progress(
            BarColumn(bar_width=24),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False),
            console=console,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
            refresh_per_second=2,
            disable=not console.is_terminal,
        )
        self.running: dict[int, _RunningJob] = {}  # by job ID
        self.failed: dict[int, str] = {}  # job names, by job ID
        self.exit_causes: dict[str | None, str] = {}  # by log path
        self.errors: list[tuple[str, str]] = []  # Snakemake's exception names and messages
        self.finished_count = self.job_count = 0
        self.start_s = time.monotonic()

    def print_message(self, text: str) -> None:
        """Print `text` literally, unless the run is being interrupted."""
        if not INTERRUPTED.is_set():
            self.console.print(text, markup=False, highlight=False, emoji=False, soft_wrap=True)

    @contextmanager
    def show_progress(self) -> Iterator[None]:
        """Update the progress bar once a second within the block."""
        stop = threading.Event()
        updater = threading.Thread(target=self._update_progress, args=(stop,), daemon=True)
        updater.start()
        try:
            with self.progress_bar:
                yield
        finally:
            stop.set()
            updater.join()

    def start_job(self, job_id: int, name: str, log_paths: Sequence[str]) -> None:
        self.running[job_id] = _RunningJob(name, next(iter(log_paths), None))

    def finish_job(self, job_id: int) -> None:
        self.running.pop(job_id, None)
        self.failed.pop(job_id, None)  # after a retry
        self.finished_count += 1

    def record_exit(self, log_path: str, exit_code: int, stderr: str) -> None:
        """Append a local job's `stderr` to its log, unless the job logged its own failure."""
        if _RunningJob("", log_path).read_log(FAILURE_PREFIX) or not (exit_code or stderr):
            return
        if exit_code:
            self.exit_causes[log_path] = describe_exit(exit_code, stderr)
            stderr += f"{FAILURE_PREFIX}{self.exit_causes[log_path]}\n"
        with suppress(OSError), Path(log_path).open("a", encoding="utf-8") as log:
            log.write(stderr)

    def fail_job(self, job_id: int, message: str | None, log_paths: Sequence[str]) -> None:
        """Print why a job failed: its own cause if it gave one, or else Snakemake's."""
        if not (job := self.running.pop(job_id, None)):
            return
        self.failed[job_id] = job.name
        cause = self.exit_causes.pop(job.log_path, None) or job.read_log(FAILURE_PREFIX)
        if not cause:
            message = self.errors.pop()[1].strip() if self.errors else message
            # A cluster executor appends the path of the job's stderr to `log_paths`.
            other_logs = format_list([*log_paths[1:], ".snakemake/log"])
            cause = f"{message or 'the job logged no cause'}; see {other_logs}"
        self.print_message(f"Error in {job.name}: {cause}\n  (log: {job.log_path})")

    def fail_group(self, job_ids: Sequence[int]) -> None:
        """Forget the jobs of a failed group that did not cause it. Snakemake reports them all."""
        members = sorted(self.running.keys() & job_ids)
        causes = [job_id for job_id in members if self.running[job_id].read_log(FAILURE_PREFIX)]
        for job_id in set(members) - set(causes or members[:1]):
            del self.running[job_id]

    def print_outcome(self, succeeded: bool, targets: Sequence[str]) -> None:
        """Print any errors that no job accounts for, and how many jobs finished."""
        for exception, message in self.errors:
            if targets and exception in ("MissingRuleException", "MissingInputException"):
                self.print_message(
                    f"'{"' or '".join(targets)}' is not a result of this study. Name a file under "
                    "results/, or one of: tracks, activity, bouts, quality, overlays, or a section "
                    "of the config."
                )
            elif not (succeeded or (self.failed and exception in _REPEATED_ERRORS)):
                self.print_message(message.strip())
        elapsed_s = time.monotonic() - self.start_s
        elapsed = f"{elapsed_s / 60:.0f} min" if elapsed_s > 120 else f"{elapsed_s:.0f} s"
        summary = f"{self.finished_count} of {self.job_count} steps finished in {elapsed}."
        if self.failed:
            summary += (
                f" Failed: {format_list(self.failed.values())}.\n"
                "Fix the cause and run again; finished steps are kept."
            )
        elif self.finished_count < self.job_count:
            summary += " Run again to continue."
        if self.job_count or succeeded:
            self.print_message(summary if self.job_count else "Nothing to be done.")

    def _update_progress(self, stop: threading.Event) -> None:
        task, printed_s = self.progress_bar.add_task("planning", total=None), time.monotonic()
        while not stop.wait(1):
            if not self.job_count:
                continue
            status = self._describe_running_jobs()
            self.progress_bar.update(
                task, completed=self.finished_count, total=self.job_count, description=status
            )
            if self.progress_bar.disable and time.monotonic() - printed_s >= _LINE_INTERVAL_S:
                printed_s = time.monotonic()
                self.print_message(f"{self.finished_count} of {self.job_count} steps: {status}")

    def _describe_running_jobs(self) -> str:
        """Name the job that has run longest, and count the others."""
        if not (jobs := list(self.running.values())):
            return ""
        progress = jobs[0].read_log(PROGRESS_PREFIX).partition("\n")[0]
        others = f", and {len(jobs) - 1} more" if len(jobs) > 1 else ""
        return jobs[0].name + (f" ({progress})" if progress else "") + others
