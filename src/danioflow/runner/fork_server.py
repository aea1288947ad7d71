"""Jobs forked from a process that has loaded the libraries, which costs more than most jobs do.

Snakemake has no hook for how a script is started, so that one method is replaced. Jobs under conda
or on a cluster start as usual, and so do all jobs off Linux, where forking is not safe. The
stderr of every local job is captured, since it may fail before it opens its log.
"""

import multiprocessing
import os
import runpy
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from multiprocessing import connection, forkserver, resource_tracker
from pathlib import Path
from subprocess import CalledProcessError
from tempfile import TemporaryDirectory
from typing import Any

from danioflow.runner.interrupts import INTERRUPTED
from danioflow.runner.patching import Method, wrap_attribute

_MIN_JOBS = 6  # fewer are quicker with only their own imports
_SINGLE_THREADED = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"
)


@contextmanager
def fork_jobs(
    get_job_count: Callable[[], int], record_exit: Callable[[str, int, str], None]
) -> Iterator[None]:
    """Within the block, fork local scripts if `get_job_count()` is large enough to gain from it.

    `record_exit` receives each job's log path, exit code and stderr.
    """
    server = _ForkServer() if sys.platform == "linux" else None
    if server:
        os.environ.update(_SINGLE_THREADED)  # a job divides its own threads, and BLAS gets none

    def execute_script(original: Method, script: Any, path: str, *args: Any, **kwargs: Any) -> None:
        try:
            is_local = not (script.conda_env or script.container_img or script.env_modules)
            # Tracking is long, and is better off without the other libraries' memory.
            can_fork = is_local and script.rulename != "track" and get_job_count() >= _MIN_JOBS
            log_paths, execute_command = script.log, script._execute_cmd
        except AttributeError:
            original(script, path, *args, **kwargs)
            return
        with TemporaryDirectory() as directory:
            (stderr_path := Path(directory, "stderr")).touch()
            exit_code = server.run_script(path, stderr_path) if server and can_fork else None
            if exit_code is None:
                script._execute_cmd = lambda command, **options: execute_command(
                    command + " 2>{stderr_path:q}", stderr_path=str(stderr_path), **options
                )
                exit_code = _get_exit_code(partial(original, script, path, *args, **kwargs))
            if log_paths:
                record_exit(log_paths[0], exit_code, stderr_path.read_text("utf-8", "replace"))
        if exit_code:
            raise CalledProcessError(exit_code, path)

    restore = wrap_attribute(
        "snakemake.script:PythonScript",
        "execute_script",
        lambda original: lambda *args, **kwargs: execute_script(original, *args, **kwargs),
    )
    try:
        yield
    finally:
        if restore:
            restore()
        if server and not INTERRUPTED.is_set():
            # Waiting for the server makes the jobs' time count as this command's.
            forkserver._forkserver._stop()  # type: ignore[attr-defined]


def _get_exit_code(spawn_script: Callable[[], None]) -> int:
    if INTERRUPTED.is_set():
        return -signal.SIGINT
    try:
        spawn_script()
    except CalledProcessError as error:
        return error.returncode
    return 0


class _ForkServer:
    def __init__(self) -> None:
        self.context = multiprocessing.get_context("forkserver")
        self.context.set_forkserver_preload(["danioflow.runner.preload"])
        # `start` asks every other job for its exit code, which can be read only once.
        self.lock = threading.Lock()
        self.has_failed = False

    def run_script(self, script_path: str, stderr_path: Path) -> int | None:
        """Return the exit code, or None if the server could not start the job."""
        job = self.context.Process(target=_run_forked_script, args=(script_path, stderr_path))
        with self.lock:
            if self.has_failed or INTERRUPTED.is_set():
                return None
            resource_tracker.ensure_running()
            # The server inherits the mask, and unblocks SIGINT once it can exit silently.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
            try:
                job.start()
            except EOFError, ConnectionError:
                self.has_failed = True
                return None
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        if INTERRUPTED.is_set():
            job.terminate()
        connection.wait([job.sentinel])
        with self.lock:
            job.join()
        return job.exitcode


def _run_forked_script(script_path: str, stderr_path: Path) -> None:
    with stderr_path.open("wb") as file:
        os.dup2(file.fileno(), 2)
    if signal.getsignal(signal.SIGINT) == signal.SIG_DFL:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    runpy.run_path(script_path, None, "__main__")
