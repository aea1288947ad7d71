"""The cause of a job's failure, where the job could not log one."""

import shutil
import signal

_SHELL_SIGNAL_OFFSET = 128  # a shell reports signal N as exit status 128 + N
_MIN_FREE_BYTES = 1 << 16


def describe_exit(exit_code: int, stderr: str) -> str:
    """Describe `exit_code` (a signal may be given as -N), with the last line of `stderr`."""
    number = -exit_code if exit_code < 0 else exit_code - _SHELL_SIGNAL_OFFSET
    if number in signal.Signals:
        name = signal.Signals(number).name
        cause = f"terminated by {name}"
        if name == "SIGKILL":
            cause += " (sent by a user, or by the system when it is out of memory)"
    else:
        cause = f"exit status {exit_code}"
    lines = [line for line in stderr.strip().splitlines() if not line.startswith("(log: ")]
    if lines:
        cause += f": {lines[-1].strip()}"
    if shutil.disk_usage(".").free < _MIN_FREE_BYTES:
        cause += "; there is no space left on the study's disk"
    return cause
