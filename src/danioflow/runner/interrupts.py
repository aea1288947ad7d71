"""Ctrl-C: one line of output and exit status 130, whichever code it interrupts."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

INTERRUPTED = threading.Event()
_MESSAGE = b"Interrupted. Run the same command again to continue; finished steps are kept.\n"
_RETRY_DELAY_S = 0.05


@contextmanager
def handle_interrupts() -> Iterator[None]:
    """Wrap a whole process: after SIGINT, the block's cleanup runs and the process exits."""
    if signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    stderr_descriptor, default_hook = os.dup(2), sys.unraisablehook

    def raise_interrupt(*_: object) -> None:
        INTERRUPTED.set()
        # Libraries convert KeyboardInterrupt to other exceptions, and print their tracebacks.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        raise KeyboardInterrupt

    def retry_interrupt(unraisable: sys.UnraisableHookArgs) -> None:
        """Python discards an exception that is raised in a finalizer or a weakref callback."""
        if unraisable.exc_type is KeyboardInterrupt:
            threading.Timer(_RETRY_DELAY_S, os.kill, (os.getpid(), signal.SIGINT)).start()
        else:
            default_hook(unraisable)

    sys.unraisablehook = retry_interrupt
    signal.signal(signal.SIGINT, raise_interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        if INTERRUPTED.is_set():
            os.write(stderr_descriptor, _MESSAGE)
            os._exit(128 + signal.SIGINT)  # without joining the threads that wait for jobs
