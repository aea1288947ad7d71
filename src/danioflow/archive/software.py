"""This package and its workflow as a directory that pip installs, with its libraries' versions."""

from collections.abc import Iterable, Mapping
from importlib import metadata
from pathlib import Path

import pandas as pd
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

import danioflow
from danioflow.io.provenance import get_versions, merge_versions


def list_code_files() -> dict[str, Path]:
    """Return the files of the package and the workflow, by their path in an installed package."""
    package, root = Path(danioflow.__file__).parent, Path(danioflow.snakefile()).parents[1]
    sources = {
        "danioflow": package,
        "danioflow/bundled/workflow": root / "workflow",
        "danioflow/bundled/envs": root / "envs",
    }
    return {
        f"{prefix}/{file.relative_to(source).as_posix()}": file
        for prefix, source in sources.items()
        for file in source.rglob("*")
        if file.is_file()
        and not any(
            part.startswith((".", "__pycache__")) for part in file.relative_to(source).parts
        )
    }


def read_licence() -> str:
    return metadata.distribution("danioflow").read_text("licenses/LICENSE") or ""


def pin_versions(environments: Iterable[Mapping[str, str]]) -> dict[str, str]:
    """Return the version of Python and of each distribution that a rerun should install.

    That is the version that made the results, from their recorded `environments`, which differ
    from this process under conda. Indirect dependencies have their installed version.
    """
    installed = _get_installed_versions() | get_versions(())
    recorded = merge_versions(environments)
    return {
        name: max(recorded.get(name, [version]), key=Version) for name, version in installed.items()
    }


def format_versions(versions: Mapping[str, Mapping[str, str]]) -> str:
    """Format a CSV table with a row for each file in `versions`, and a column for each library."""
    table = pd.DataFrame(list(versions.values()), pd.Index(versions, name="file"))
    return table.sort_index().sort_index(axis="columns").to_csv(lineterminator="\n")


def _get_installed_versions() -> dict[str, str]:
    """Return the installed version of every direct and indirect dependency."""
    visited: set[tuple[str, str]] = set()
    pending = [("danioflow", "")]
    while pending:
        name, extra = pending.pop()
        for requirement in map(Requirement, metadata.requires(name) or ()):
            if not requirement.marker or requirement.marker.evaluate({"extra": extra}):
                dependencies = {
                    (str(canonicalize_name(requirement.name)), name_of_extra)
                    for name_of_extra in ("", *requirement.extras)
                }
                pending += dependencies - visited
                visited |= dependencies
    return {name: metadata.version(name) for name, _ in sorted(visited)}
