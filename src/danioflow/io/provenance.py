"""What each result was made from: its inputs' content, its parameters, its code and libraries.

A job writes one record when it succeeds. The records are stored with the results and hold only
checksums, so they stay valid when the study is copied, or loses its `.snakemake` directory.
"""

import hashlib
import platform
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

from danioflow import __version__
from danioflow.io.atomic import write_atomically
from danioflow.io.checksums import get_checksum

RECORD_DIRECTORY = Path("results/provenance")
# `code` is recorded by its fingerprint, and `locations` is used only in error messages.
_UNRECORDED_PARAMS = ("code", "locations")
_DISTRIBUTIONS = {"cv2": "opencv-python-headless", "sklearn": "scikit-learn", "yaml": "pyyaml"}


class Code(Struct, frozen=True):
    """The `code` parameter of a rule."""

    fingerprint: str
    libraries: list[str]  # the modules that its script imports
    rerun_on_upgrade: bool = True  # of Python, a library or the version of danioflow


class JobSpec(NamedTuple):
    """A job as the workflow declares it."""

    inputs: Sequence[str]
    outputs: Sequence[str]
    params: Mapping[str, object]

    @property
    def code(self) -> Code:
        return msgspec.json.decode(str(self.params["code"]), type=Code)

    @property
    def record_path(self) -> Path:
        return RECORD_DIRECTORY / f"{self.outputs[0].removeprefix('results/')}.json"


class Record(Struct, frozen=True):
    """One successful job. `inputs`, `outputs` and `params` map names to checksums."""

    inputs: dict[str, str]
    outputs: dict[str, str]
    params: dict[str, str]
    code: str
    software: dict[str, str]  # versions, by the name of the distribution


class Change(NamedTuple):
    """Why a job has to run, and the files, parameters or libraries concerned."""

    cause: Literal["missing", "record", "code", "params", "software", "inputs", "outputs"]
    names: Sequence[str] = ()


def compute_checksums(paths: Iterable[str]) -> dict[str, str]:
    """Return the checksum of each of `paths` that is a file."""
    return {str(path): get_checksum(path) for path in paths if Path(path).is_file()}


def write_record(job: JobSpec, input_checksums: dict[str, str]) -> None:
    """Record that this process made the outputs of `job` from inputs with `input_checksums`."""
    outputs, versions = compute_checksums(job.outputs), get_versions(job.code.libraries)
    record = Record(input_checksums, outputs, _hash_params(job), job.code.fingerprint, versions)
    write_atomically(job.record_path, msgspec.json.format(msgspec.json.encode(record)))


def find_change(job: JobSpec, compare_software: bool = True) -> Change | None:
    """Return how `job` differs from the one that made its outputs, or None if they are current.

    `compare_software` is false if the job would run in another environment than this process.
    """
    if missing := [path for path in job.outputs if not Path(path).exists()]:
        return Change("missing", missing)
    if not (record := _read_record(job.record_path)):
        return Change("record")
    if record.code != job.code.fingerprint:
        return Change("code")
    if names := _list_differences(record.params, _hash_params(job)):
        return Change("params", names)
    names = _list_differences(record.software, get_versions(job.code.libraries))
    if names and compare_software and job.code.rerun_on_upgrade:
        return Change("software", names)
    if names := _list_differences(record.inputs, compute_checksums(job.inputs)):
        return Change("inputs", names)
    if names := _list_differences(record.outputs, compute_checksums(job.outputs)):
        return Change("outputs", names)
    return None


def get_versions(libraries: Iterable[str]) -> dict[str, str]:
    """Return the versions of Python, danioflow, Snakemake and the installed `libraries`."""
    names = (_DISTRIBUTIONS.get(name, name).replace("_", "-") for name in ("snakemake", *libraries))
    installed = {name: version for name in names if (version := _get_version(name))}
    return {"python": platform.python_version(), "danioflow": __version__} | installed


def collect_versions(paths: Iterable[str]) -> dict[str, dict[str, str]]:
    """Return the software versions behind each of `paths`, and each result that it came from.

    Tracking is left out: it is not repeated on an upgrade, and each recording's metadata names
    the versions that tracked it.
    """
    producers = defaultdict(list)
    for record in filter(None, map(_read_record, RECORD_DIRECTORY.rglob("*.json"))):
        for output in record.outputs.items():
            producers[output].append(record)
    versions: dict[str, dict[str, str]] = {}
    pending = list(compute_checksums(paths).items())
    while pending:
        path, _ = output = pending.pop()
        if path in versions or not path.startswith("results/") or "results/tracking/" in path:
            continue
        for record in producers[output]:
            versions[path] = record.software
            pending += record.inputs.items()
    return versions


def merge_versions(environments: Iterable[Mapping[str, str]]) -> dict[str, list[str]]:
    """Return the distinct versions of each distribution in `environments`."""
    versions = defaultdict(list)
    for name, version in sorted({item for software in environments for item in software.items()}):
        versions[name].append(version)
    return dict(versions)


def _read_record(path: Path) -> Record | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Record)
    except OSError, msgspec.DecodeError:
        return None


def _hash_params(job: JobSpec) -> dict[str, str]:
    return {
        name: hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
        for name, value in job.params.items()
        if name not in _UNRECORDED_PARAMS
    }


def _list_differences(recorded: Mapping[str, str], current: Mapping[str, str]) -> list[str]:
    return sorted({name for name, _ in recorded.items() ^ current.items()})


@cache
def _get_version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None
