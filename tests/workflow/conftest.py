import hashlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from danioflow.core.plates import STANDARD_PLATES
from danioflow.response.simulate import draw_activity
from danioflow.simulate.plate_video import simulate_plate_video


def simulate_activity(arena, seconds, seed):
    wells = STANDARD_PLATES[arena].wells
    activity = draw_activity(np.zeros((len(wells), seconds)), np.random.default_rng(seed))
    table = pd.DataFrame(activity.T, columns=wells).rename_axis("start_s").reset_index()
    return table.melt("start_s", None, "animal", "activity").assign(width_s=1)


@pytest.fixture(scope="session")
def short_video(tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "filmed.mp4"
    simulate_plate_video(path, simulate_activity("plate6", 6, 1), arena="plate6", fps=10)
    return path


@pytest.fixture
def small_study(write, short_video):
    """A video and an export, with a response analysis of the export."""
    wells = STANDARD_PLATES["plate24"].wells
    write(
        {
            "config/config.yaml": """
                recordings: recordings.tsv
                animals: animals.tsv
                events: events.tsv
                response:
                  main: {compare: genotype, where: {recording: exported}}
                """,
            "recordings.tsv": """
                recording|path|arena
                filmed|data/filmed.mp4|plate6
                exported|data/exported.csv|plate24
                """,
            "animals.tsv": "recording|animal|genotype\n"
            + "\n".join(f"exported|{well}|{'wt' if well < 'C' else 'ko'}" for well in wells),
            "events.tsv": "recording|time_s|stimulus\nexported|10|light_off",
            "data/exported.csv": simulate_activity("plate24", 45, 2).to_csv(index=False),
        }
    )
    Path("data/filmed.mp4").write_bytes(short_video.read_bytes())


@pytest.fixture
def digests():
    """Returns the checksums of the files under a directory, without the provenance records."""

    def hash_files(directory="results", pattern="*"):
        return {
            path.relative_to(directory).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
            for path in Path(directory).rglob(pattern)
            if path.is_file() and not path.full_match("**/provenance/**")
        }

    return hash_files
