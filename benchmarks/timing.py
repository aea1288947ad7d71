"""CPU and wall time, and peak memory, as every benchmark measures them."""

import resource
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

# A process's peak memory starts at that of its parent, so a small one stands in between.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, usage = os.wait4(child, 0)
print(os.waitstatus_to_exitcode(status))
print(usage.ru_utime + usage.ru_stime, time.perf_counter() - start, usage.ru_maxrss / 1024)
"""


class Timing(NamedTuple):
    cpu_s: float  # over all threads and child processes
    wall_s: float
    peak_mb: float = float("nan")


def time_call(function: Callable[[], object], repeats: int = 3) -> Timing:
    """The quickest of several calls."""
    timings = []
    for _ in range(repeats):
        cpu, wall = _get_cpu_s(), time.perf_counter()
        function()
        timings.append(Timing(_get_cpu_s() - cpu, time.perf_counter() - wall))
    return min(timings)


def time_command(command: Sequence[str], cwd: str | None = None) -> Timing:
    """One run of a command, with the peak memory of its largest process.

    What it prints is shown only if it fails.
    """
    launch = [sys.executable, "-ISc", _LAUNCHER, *command]
    process = subprocess.run(launch, cwd=cwd, capture_output=True, text=True, check=True)
    status, *figures = process.stdout.split()
    if int(status):
        sys.stderr.write(process.stderr)
        raise subprocess.CalledProcessError(int(status), command)
    return Timing(*map(float, figures))


def _get_cpu_s() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime
