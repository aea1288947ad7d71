"""Where the programs and the real recordings are, and how a script says that it lacks one."""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared/data"
DANIOFLOW = str(Path(sys.executable).with_name("danioflow"))
SKIPPED_PREFIX = "Left out: "  # run.py gathers the lines that start so


def find_peer(name: str, part: str) -> Path | None:
    """A file or directory, given as a glob, in what `make peers` makes of envs/NAME.yaml."""
    matches = next((ROOT / ".peers" / name).glob(part), None)
    if not matches:
        report_skipped(f"the peer {name}, which `make .peers/{name}` installs")
    return matches


def report_skipped(what: str) -> None:
    print(SKIPPED_PREFIX + what, flush=True)
