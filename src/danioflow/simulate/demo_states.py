"""The demo's shoals: sticklebacks that follow model 3 of Bode and Seitz (2018)."""

from danioflow.core.recording import RecordingSource
from danioflow.states.simulate import STICKLEBACK, build_shoal_tracks, simulate_shoal
from danioflow.stats.seeds import create_rng
from danioflow.study.model import Recording

FISH_COUNT, DURATION_S, _MM_PER_CM = 4, 180, 10
# Fish with the treatment `sedated` enter the social state, and leave the slow one, less often.
SEDATED = STICKLEBACK[3]._replace(
    transition=((0.80, 0.12, 0.08), (0.02, 0.94, 0.04), (0.10, 0.20, 0.70))
)


def write_recording(recording: Recording, source: RecordingSource, seed: int) -> None:
    """Write the tracks of `recording` to the path in `source`, as a CSV table in mm."""
    truth = SEDATED if recording.factors.get("treatment") == "sedated" else STICKLEBACK[3]
    positions_cm, _ = simulate_shoal(
        truth, DURATION_S, FISH_COUNT, create_rng(seed, recording.name)
    )
    tracks = build_shoal_tracks(_MM_PER_CM * positions_cm, fps=2).round(3)
    tracks.rename(columns={"x": "x (mm)", "y": "y (mm)"}).to_csv(source.paths[0], index=False)
