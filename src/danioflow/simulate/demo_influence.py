"""The demo's tank trials: a fish that follows a replica or a conspecific, and a shoal."""

import numpy as np

from danioflow.core.recording import RecordingSource
from danioflow.influence.simulate import (
    HALF_WIDTH_MM,
    add_tracking_noise,
    simulate_fish_path,
    simulate_replica_path,
    to_table,
)
from danioflow.simulate.export import write_export
from danioflow.stats.seeds import create_rng
from danioflow.study.model import Recording

DURATION_S, FPS = 300, 5
_COMPARTMENT_OFFSET_MM = 2.6 * HALF_WIDTH_MM  # from the fish's compartment to the stimulus's
_COUPLINGS = {"replica": 1.2, "conspecific": 0.7}


def write_recording(recording: Recording, source: RecordingSource, seed: int) -> None:
    """Simulate the `condition` of `recording`, and write it to `source` as a video or a table."""
    rng = create_rng(seed, recording.name)
    paths = _simulate_paths(recording.factors["condition"], rng)
    if source.is_video:
        _render_video(list(paths.values()), source, seed)
    else:
        write_export(to_table(add_tracking_noise(paths, FPS, rng)), source.paths[0])


def _simulate_paths(condition: str, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Return each animal's path in mm. In a shoal, B and C follow A, and D follows C."""
    frame_count = DURATION_S * FPS
    if condition == "shoal":
        a = simulate_fish_path(frame_count, FPS, rng)
        b, c = (simulate_fish_path(frame_count, FPS, rng, a, 1.0, delay_s) for delay_s in (0.4, 1))
        return {"A": a, "B": b, "C": c, "D": simulate_fish_path(frame_count, FPS, rng, c, 1.0)}
    is_replica = condition == "replica"
    partner = (
        simulate_replica_path(frame_count, FPS)
        if is_replica
        else simulate_fish_path(frame_count, FPS, rng)
    )
    fish = simulate_fish_path(frame_count, FPS, rng, partner * [0, 1], _COUPLINGS[condition])
    return {"fish": fish, condition: partner + np.array([_COMPARTMENT_OFFSET_MM, 0])}


def _render_video(paths: list[np.ndarray], source: RecordingSource, seed: int) -> None:
    from danioflow.simulate.tank import Tank, TankPoses, render_tank_frames
    from danioflow.video.encoding import write_video

    assert source.px_per_mm
    tank = Tank(width=320, height=160, length_px=16)
    positions = (np.stack(paths, axis=1) @ [1, 1j] - _COMPARTMENT_OFFSET_MM / 2) * source.px_per_mm
    positions += complex(tank.width, tank.height) / 2
    heading = np.angle(np.gradient(positions, axis=0))
    poses = TankPoses(
        positions.real, positions.imag, heading, np.zeros_like(heading), np.ones(len(paths))
    )
    write_video(source.paths[0], render_tank_frames(tank, poses, seed=seed), fps=FPS)
