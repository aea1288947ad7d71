"""The input check that the rules of `repertoire` make while Snakemake plans the jobs."""

import sys
from pathlib import Path


def require_saved_file(analysis: str, path: str | None) -> str | list[str]:
    """Return the `saved` file of `analysis` as a rule input, which is [] if `path` is None.

    Exit if the file is missing, since Snakemake would wrap an exception in a traceback. A file
    under results/ may be the output of another analysis in this run.
    """
    if path and not path.startswith("results/") and not Path(path).is_file():
        sys.exit(
            f"repertoire.{analysis}.saved: there is no file {path}; give the path of the other "
            "study's repertoire.json"
        )
    return path or []
