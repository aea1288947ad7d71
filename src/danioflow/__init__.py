"""Zebrafish behaviour, from video or a tracker's export to figures and statistics."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from danioflow.core.errors import InputError
    from danioflow.influence.entropy import transfer_entropy
    from danioflow.readers.api import read_activity, read_tracks
    from danioflow.repertoire.validation import validate_clusterings
    from danioflow.states.fit import fit_speed_model
    from danioflow.stats.glmm.api import fit_glmm
    from danioflow.study.table_comparison import compare_groups

__version__ = "0.2.0.dev0"
__all__ = [
    "InputError",
    "compare_groups",
    "fit_glmm",
    "fit_speed_model",
    "read_activity",
    "read_tracks",
    "transfer_entropy",
    "validate_clusterings",
]

# Loaded on first use, because every job of the workflow imports this file.
_LAZY_IMPORTS = {
    "InputError": "core.errors",
    "compare_groups": "study.table_comparison",
    "fit_glmm": "stats.glmm.api",
    "fit_speed_model": "states.fit",
    "read_activity": "readers.api",
    "read_tracks": "readers.api",
    "transfer_entropy": "influence.entropy",
    "validate_clusterings": "repertoire.validation",
}


def snakefile() -> str:
    """The workflow's main file, for `--snakefile` or a `module`: installed, or in the checkout."""
    package = Path(__file__).parent
    root = package / "bundled" if (package / "bundled").is_dir() else package.parents[1]
    return str(root / "workflow" / "Snakefile")


def __getattr__(name: str) -> Any:
    if name not in _LAZY_IMPORTS:
        raise AttributeError(f"module 'danioflow' has no attribute {name!r}")
    return getattr(import_module(f"danioflow.{_LAZY_IMPORTS[name]}"), name)


def __dir__() -> list[str]:
    return __all__
