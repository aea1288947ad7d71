"""Runs the scripts of this directory in turn, and ends with what failed or was left out."""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

from peers import SKIPPED_PREFIX

# The arguments of each run, for a script that leaves its longest part out unless asked.
RUNS = {
    "endpoints": ["--long"],
    "long_recording": ["", "--export"],
    "plates": ["accuracy speed cores memory"],
}


def find_scripts(directory: Path, suite: str) -> dict[str, Path]:
    """By name. A file without a main block only serves the others."""
    return {
        path.stem.removesuffix("_calibration"): path
        for path in sorted(directory.glob("*.py"))
        if path.stem != "run"
        and 'if __name__ == "__main__":' in path.read_text("utf-8")
        and path.stem.endswith("_calibration") == (suite == "calibration")
    }


def run_script(path: Path, arguments: str) -> tuple[bool, list[str]]:
    """Whether it succeeded, and its lines of the summary."""
    title, start, skipped = f"{path.name} {arguments}".strip(), time.monotonic(), []
    print(f"\n## {title}\n", flush=True)
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-u", path, *arguments.split()]
    with subprocess.Popen(command, env=one_thread, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout:
            print(line, end="", flush=True)
            if line.startswith(SKIPPED_PREFIX):
                skipped.append(f"  {line.strip()}")
    outcome = f"FAILED with status {process.returncode}" if process.returncode else "done"
    heading = f"{title}: {outcome}, {time.monotonic() - start:.0f} s"
    return not process.returncode, [heading, *dict.fromkeys(skipped)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["benchmarks", "calibration"])
    parser.add_argument("names", nargs="*", help="only these, such as `dose states`")
    options = parser.parse_args()
    available = find_scripts(Path(__file__).parent, options.kind)
    if unknown := [name for name in options.names if name not in available]:
        parser.error(f"there is no {unknown[0]}; choose from {', '.join(available)}")
    selected = [available[name] for name in options.names or available]
    outcomes = [run_script(path, each) for path in selected for each in RUNS.get(path.stem, [""])]
    print("\n## Summary\n", *(line for _, lines in outcomes for line in lines), sep="\n")
    sys.exit(not all(succeeded for succeeded, _ in outcomes))
