"""Writing and reading a zip or tar file, a member at a time."""

import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from danioflow.core.errors import InputError

_SUFFIXES = (".zip", ".tar.gz", ".tgz", ".tar")
_COMPRESSED_SUFFIXES = {".parquet", ".png", ".pdf", ".xlsx", ".mp4", ".mov", ".mkv"}
_COMPRESSION_LEVEL = 3  # higher levels take several times as long for a few percent


def get_root_name(path: Path) -> str:
    """Return the name of the one directory that the archive at `path` unpacks to."""
    for suffix in _SUFFIXES:
        if path.name.lower().endswith(suffix):
            return path.name[: -len(suffix)] or "study"
    raise InputError(f"{path}: end the name in .zip, .tar.gz or .tar")


@contextmanager
def create_archive(path: Path) -> Iterator[Callable[[Path, str], None]]:
    """Yield a function that adds a file under a name. `path` appears only once it is complete."""
    partial, suffix = path.with_name(f"{path.name}.partial"), path.suffix.lower()
    try:
        if suffix == ".zip":
            with zipfile.ZipFile(partial, "w", strict_timestamps=False) as archive:
                yield lambda file, name: archive.write(
                    file, name, _get_compression(file), _COMPRESSION_LEVEL
                )
        elif suffix == ".tar":
            with tarfile.open(partial, "w", dereference=True) as tar:
                yield lambda file, name: tar.add(file, name, filter=_remove_owner)
        else:
            with tarfile.open(
                partial, "w:gz", dereference=True, compresslevel=_COMPRESSION_LEVEL
            ) as tar:
                yield lambda file, name: tar.add(file, name, filter=_remove_owner)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def iter_members(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    """Yield each file of the archive at `path`: its name under the root, and a stream."""
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            for entry in archive.infolist():
                if not entry.is_dir():
                    yield entry.filename.partition("/")[2], archive.open(entry)
        return
    with tarfile.open(path) as tar:
        for member in tar:
            if member.isfile() and (file := tar.extractfile(member)):
                yield member.name.partition("/")[2], file


def _get_compression(file: Path) -> int:
    return (
        zipfile.ZIP_STORED if file.suffix.lower() in _COMPRESSED_SUFFIXES else zipfile.ZIP_DEFLATED
    )


def _remove_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member
