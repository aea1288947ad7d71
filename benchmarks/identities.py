"""Identities of ten simulated fish over ten minutes, and the heading of a real larva.

python benchmarks/identities.py
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from peers import DATA, report_skipped
from real_clips import track_clip

from danioflow.core.recording import RecordingSource
from danioflow.simulate.tank import Tank, render_tank_frames, simulate_tank_poses
from danioflow.simulate.tank_score import score_tank
from danioflow.video.encoding import write_video

LARVA_VIDEO = DATA / "pheno3d/top.mp4"


def score_long_shoal(directory):
    """Return the `TankScore` of fish within 6% of their mean length and 10% of their contrast."""
    tank, path = Tank(480, 360, 30), directory / "shoal.mp4"
    poses = simulate_tank_poses(tank, 10, 18_000)._replace(size=np.linspace(0.94, 1.06, 10))
    pigments = np.random.default_rng(0).permutation(np.linspace(0.9, 1.1, 10))
    frames = render_tank_frames(tank, poses, pigments=pigments)
    write_video(path, frames, fps=30, options={"preset": "superfast"})
    tracks, info = track_clip(RecordingSource((str(path),), "tank"))
    positions = (tracks["x"] + 1j * tracks["y"]).to_numpy().reshape(-1, len(info.animals))
    return score_tank(poses.x + 1j * poses.y, positions, tank.length_px / 2)


def measure_heading_errors(arena="tank"):
    """Return each frame's error in degrees against the authors' DeepLabCut points, or NaN."""
    tracks, _ = track_clip(RecordingSource((str(LARVA_VIDEO),), arena))
    points = pd.read_csv(LARVA_VIDEO.with_name("top_dlc.csv"), header=[1, 2], index_col=0)
    expected = (points["head"] - points["body1"])[["x", "y"]].to_numpy() @ [1, 1j]
    return np.abs(np.angle(np.exp(1j * tracks["heading"].to_numpy()) / expected, deg=True))


def main():
    if LARVA_VIDEO.exists():
        print(f"Heading within 20°: {(measure_heading_errors() < 20).mean():.1%} of frames")
    else:
        report_skipped(f"the heading, which needs {LARVA_VIDEO}")
    with tempfile.TemporaryDirectory() as directory:
        print(f"Ten fish, ten minutes: {score_long_shoal(Path(directory))}")


if __name__ == "__main__":
    main()
