"""The demo's shoals. Those whose `condition` is `alarmed` keep closer, align and freeze more."""

import numpy as np

from danioflow.core.recording import RecordingSource
from danioflow.endpoints.simulate import Shoal, simulate_shoal
from danioflow.simulate.export import write_export
from danioflow.stats.seeds import create_rng
from danioflow.study.model import Recording

DURATION_S = 120
ALARMED = Shoal(alignment=3.0, cohesion=2.0, freezes_per_min=1.5)


def write_recording(recording: Recording, source: RecordingSource, seed: int) -> None:
    """Write the tracks of `recording`. Speed varies between shoals, but not with the condition."""
    rng = create_rng(seed, recording.name)
    shoal = ALARMED if recording.factors.get("condition") == "alarmed" else Shoal()
    shoal = shoal._replace(speed_mm_s=shoal.speed_mm_s * np.exp(rng.normal(0, 0.1)))
    tracks = simulate_shoal(shoal, source.animals or 4, DURATION_S, source.fps or 10, rng)
    tracks[["x", "y"]] = (tracks[["x", "y"]] * (source.px_per_mm or 1)).round(2)
    write_export(tracks, source.paths[0])
