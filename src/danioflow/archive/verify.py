"""Verification of an archive, packed or unpacked, against its own checksums."""

from pathlib import Path

from danioflow.archive.container import iter_members
from danioflow.core.errors import InputError
from danioflow.io.checksums import hash_file, hash_stream
from danioflow.io.spreadsheets import translate_parse_errors

MANIFEST = "SHA256SUMS"


def verify_archive(path: Path) -> int:
    """Return the number of files at `path`, or raise InputError with each one that differs."""
    manifest, actual = _hash_directory(path) if path.is_dir() else _hash_archive(path)
    if not (expected := _parse_manifest(manifest)):
        raise InputError(f"{path} has no {MANIFEST}, so it is not an archive of danioflow's")
    problems = [
        f"{name} {'has changed' if name in actual else 'is missing'}"
        for name, checksum in expected.items()
        if actual.get(name) != checksum
    ]
    problems += [f"{name} was not in the archive" for name in sorted(actual.keys() - expected)]
    if problems:
        raise InputError(*problems)
    return len(expected)


def _parse_manifest(manifest: str) -> dict[str, str]:
    return {line[66:]: line[:64] for line in manifest.splitlines()}


def _hash_directory(directory: Path) -> tuple[str, dict[str, str]]:
    """Return the manifest, and the checksums of the files that it lists. A rerun adds others."""
    if not (directory / MANIFEST).is_file():
        return "", {}
    manifest = (directory / MANIFEST).read_text("utf-8", "replace")
    names = [name for name in _parse_manifest(manifest) if (directory / name).is_file()]
    return manifest, {name: hash_file(directory / name) for name in names}


def _hash_archive(path: Path) -> tuple[str, dict[str, str]]:
    """Return the manifest, and the checksums of all other members."""
    manifest, actual = "", {}
    path.stat()  # a missing file raises OSError here, and is not reported as damaged
    with translate_parse_errors(path, "archive"):
        for name, file in iter_members(path):
            if name == MANIFEST:
                manifest = file.read().decode("utf-8", "replace")
            else:
                actual[name] = hash_stream(file)
    return manifest, actual
