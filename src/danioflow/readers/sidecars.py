"""The files that a tracker writes beside an export. Planning imports this module."""

import re
from collections.abc import Sequence
from pathlib import Path

# Templates, by the pattern of the export's name: idtracker.ai's, Stytra's and ZebraZoom's.
_SIDECAR_NAMES = {
    r"trajectories\.csv": ("attributes.json", "id_probabilities.csv", "areas.csv"),
    r"trajectories_tidy\.csv": ("attributes_tidy.json",),
    r"(.*)behavior_log\.(?:csv|hdf5)": (r"\1metadata.json",),
    r"results_.+\.txt": ("configUsed.json",),
}


def list_sidecars(path: str | Path) -> list[Path]:
    """Return the existing sidecar files of the export at `path`."""
    candidates = (
        Path(path).with_name(match.expand(template))
        for pattern, templates in _SIDECAR_NAMES.items()
        if (match := re.fullmatch(pattern, Path(path).name))
        for template in templates
    )
    return [candidate for candidate in candidates if candidate.is_file()]


def find_export(path: str | Path) -> Path | None:
    """Return the existing export of which `path` is a sidecar, or None."""
    path = Path(path)
    suffixes = [name.removeprefix(r"\1") for names in _SIDECAR_NAMES.values() for name in names]
    siblings = sorted(path.parent.iterdir()) if path.name.endswith(tuple(suffixes)) else ()
    return next((sibling for sibling in siblings if path in list_sidecars(sibling)), None)


def remove_sidecars(paths: Sequence[str]) -> tuple[str, ...]:
    """Return those of `paths` that are not a sidecar of another."""
    sidecars = {sidecar for path in paths for sidecar in list_sidecars(path)}
    return tuple(path for path in paths if not (sidecars and Path(path) in sidecars))


def append_sidecars(paths: Sequence[str]) -> tuple[str, ...]:
    """Return the exports in `paths`, followed by their sidecars, which are inputs too."""
    exports = remove_sidecars(paths)
    return (*exports, *(str(sidecar) for path in exports for sidecar in list_sidecars(path)))
