"""Captions for Snakemake's own report, which takes each as a file."""

from hashlib import sha256

from danioflow.core.fingerprint import get_cache_directory
from danioflow.io.atomic import write_atomically


def write_caption(caption: str) -> str:
    """Return the path of a reStructuredText file that holds `caption`."""
    content = f"\\{caption}".encode()  # the escape keeps a leading "(a)" from starting a list
    path = get_cache_directory() / "captions" / f"{sha256(content).hexdigest()}.rst"
    if not path.exists():
        write_atomically(path, content)
    return str(path)
