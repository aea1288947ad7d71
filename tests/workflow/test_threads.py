import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from danioflow import snakefile


@pytest.fixture
def plan_tracking(write, short_video):
    """Returns the core count and the thread count of a `track` job, in a study of two videos."""
    write(
        {
            "config/config.yaml": "recordings: recordings.tsv",
            "recordings.tsv": """
                recording|path|arena
                first|first.mp4|plate6
                second|second.mp4|plate6
                """,
        }
    )
    for name in "first.mp4", "second.mp4":
        Path(name).write_bytes(short_video.read_bytes())

    def plan_tracking(options, slurm_cpus):
        Path("Snakefile").write_text(
            f"include: {str(snakefile())!r}\n"
            "print('counts', workflow.cores, rules.track.rule.resources['_cores'].value)\n"
        )
        printed = subprocess.run(
            [sys.executable, "-m", "snakemake", "--dry-run", *options.split()],
            env=os.environ | {"SLURM_CPUS_PER_TASK": str(slurm_cpus)},
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        ).stdout
        return tuple(map(int, re.search(r"counts (\d+) (\d+)", printed).groups()))

    return plan_tracking


@pytest.mark.parametrize("node_cores", [4, 64], ids=["cpu_affinity", "whole_node"])
def test_a_slurm_job_uses_the_threads_that_it_requested(plan_tracking, node_cores):
    assert plan_tracking(f"--cores {node_cores} --mode remote", slurm_cpus=4) == (4, 4)


def test_the_main_process_divides_its_cores_even_inside_a_slurm_allocation(plan_tracking):
    assert plan_tracking("--cores 8", slurm_cpus=1) == (8, 4)
