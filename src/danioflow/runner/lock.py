"""One run at a time in a study directory."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout


@cache
def get_study_lock(directory: Path) -> BaseFileLock:
    """Return the lock on `directory`. Unlike Snakemake's, it is released if its process dies."""
    return FileLock(directory / ".snakemake/danioflow.lock", thread_local=False)


@contextmanager
def lock_study(directory: Path, print_message: Callable[[str], None]) -> Iterator[None]:
    """Hold the lock on `directory`, and remove what a killed run left in `.snakemake`.

    If another run holds the lock, call `print_message` and wait.
    """
    lock = get_study_lock(directory.resolve())
    try:
        lock.acquire(timeout=0)
    except Timeout:
        print_message(f"Another run holds the lock on {directory}. Waiting (Ctrl-C to cancel).")
        lock.acquire()
    try:
        for name in ("locks", "scripts"):
            shutil.rmtree(directory / ".snakemake" / name, ignore_errors=True)
        yield
    finally:
        lock.release()
