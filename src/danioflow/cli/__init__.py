"""The command line's entry point. It handles SIGINT before it imports anything slow."""

import io
import os
import sys

from danioflow.runner.interrupts import handle_interrupts


def app() -> None:
    with handle_interrupts():
        _configure_encoding()
        from danioflow.cli import commands

        commands.app()


def _configure_encoding() -> None:
    """Restart in UTF-8 mode under an ASCII locale, which cannot represent other file names."""
    if sys.getfilesystemencoding() == "ascii" and os.environ.get("PYTHONUTF8") != "1":
        os.execve(sys.executable, sys.orig_argv, os.environ | {"PYTHONUTF8": "1"})
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
