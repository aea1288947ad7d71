"""SHA-256 checksums of files, with a cache for large ones."""

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import IO

from danioflow.io.atomic import write_atomically

_CACHE_DIRECTORY = Path(".snakemake/checksums")
_MIN_CACHED_BYTES = 1 << 18  # a smaller file is hashed faster than its cache entry is read
# File systems round timestamps by up to 2 s, so a newer file could change again unnoticed.
_MIN_CACHED_AGE_NS = 2_000_000_000


def hash_stream(stream: IO[bytes]) -> str:
    """Return the hexadecimal SHA-256 of the rest of `stream`."""
    return hashlib.file_digest(stream, "sha256").hexdigest()  # type: ignore[call-overload]


def hash_file(path: str | Path) -> str:
    """Return the hexadecimal SHA-256 of the file at `path`, always reading it."""
    with Path(path).open("rb") as stream:
        return hash_stream(stream)


def get_checksum(path: str | Path) -> str:
    """Return `hash_file(path)`, from the study's cache if the file has not been touched since.

    Size and modification time alone would miss two files that exchange names. The inode and the
    change time do not, and no copying tool can set them.
    """
    status = Path(path).stat()
    if status.st_size < _MIN_CACHED_BYTES:
        return hash_file(path)
    signature = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
    entry = _CACHE_DIRECTORY / hashlib.sha256(os.fsencode(path)).hexdigest()
    with suppress(OSError, ValueError):
        cached_signature, checksum = entry.read_text("ascii").splitlines()
        if cached_signature == signature:
            return checksum
    age_ns = time.time_ns() - status.st_ctime_ns
    checksum = hash_file(path)
    if age_ns > _MIN_CACHED_AGE_NS:
        with suppress(OSError):
            write_atomically(entry, f"{signature}\n{checksum}".encode())
    return checksum
