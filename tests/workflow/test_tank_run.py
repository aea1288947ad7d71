import av
import numpy as np
import pandas as pd

from danioflow.simulate.tank import Tank, TankPoses, render_tank_frames
from danioflow.video.encoding import write_video


def test_a_divided_tank_is_checked_tracked_corrected_and_shown(write, danioflow, tmp_path):
    y = 40 + 2.0 * np.arange(60)[:, None] + np.zeros(4)
    x = 0 * y + [60, 160, 210, 280]
    truth = TankPoses(x, y, 0 * y + np.pi / 2, 0 * y, np.ones(4))
    write_video(tmp_path / "trial é.mp4", render_tank_frames(Tank(320, 240, 30), truth), fps=30)
    write(
        {
            "config/config.yaml": """
                recordings: config/recordings.tsv
                corrections: config/corrections.tsv
                tracking:
                  tank:
                    compartments:
                      focal: {corners: [[0, 0], [110, 240]], animals: 1}
                      stimulus: {corners: [[110, 0], [320, 240]]}
                    masks: [[[250, 0], [320, 240]]]
            """,
            "config/recordings.tsv": "recording|path|arena|px_per_mm\ntrial|trial é.mp4|tank|2\n",
            "config/corrections.tsv": "recording|action|animal|other|from_s|to_s\n",
        }
    )
    assert "'stimulus' holds animals 2 to 3." in danioflow("check")
    assert (tmp_path / "results/check/trial.png").stat().st_size

    def read_x_px():
        tracks = pd.read_parquet("results/tracks/trial.parquet")
        return 2 * tracks.pivot(index="frame", columns="animal", values="x").to_numpy()

    danioflow("run", "tracks", "--cores", "1")
    expected = x[:, :3].copy()
    np.testing.assert_allclose(read_x_px(), expected, atol=1)

    tracked_at = (tmp_path / "results/tracking/trial.parquet").stat().st_mtime_ns
    with (tmp_path / "config/corrections.tsv").open("a") as sheet:
        sheet.write("trial\tswap\t2\t3\t1\t\ntrial\tblank\t1\t\t0.5\t1\n")
    danioflow("run", "overlays", "--cores", "1")
    expected[30:, 1:], expected[15:31, 0] = x[30:, [2, 1]], np.nan
    np.testing.assert_allclose(read_x_px(), expected, atol=1)
    assert (tmp_path / "results/tracking/trial.parquet").stat().st_mtime_ns == tracked_at
    with av.open("results/qc/trial/overlay.mp4") as clip:
        assert clip.streams.video[0].frames == 60
