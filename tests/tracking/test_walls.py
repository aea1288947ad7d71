import cv2
import numpy as np
import pytest

from danioflow.core.recording import RecordingSource
from danioflow.endpoints.measure import measure_endpoints
from danioflow.motion.activity import compute_burst_duration
from danioflow.tracking.pipeline import track_recording
from danioflow.tracking.settings import TrackingSettings
from danioflow.video.encoding import write_video


def render_open_field(shape):
    """Yield frames of a fish that circles along the wall of a tank that is inside the frame."""
    background = np.full((180, 320), 130 if shape else 210, np.uint8)
    for radius, grey in ((68, 70), (65, 210)):
        if shape == "circle":
            cv2.circle(background, (160, 90), radius, grey, -1)
        elif shape == "rectangle":
            background[90 - radius : 90 + radius, 160 - radius : 160 + radius] = grey
    for angle in np.arange(72) * 5.0:
        centre = 160 + 90j + 52 * np.exp(1j * np.radians(angle))
        ellipse = (centre.real, centre.imag), (18, 6), angle + 90
        yield cv2.ellipse(background.copy(), ellipse, 50, -1, cv2.LINE_AA)


@pytest.mark.parametrize(
    ("shape", "radius", "near_wall"),
    [("circle", 65, 100), ("rectangle", 65, 62), (None, 160, np.nan)],
)
def test_time_near_the_wall_refers_to_the_tank_and_never_to_the_frame(
    tmp_path, shape, radius, near_wall
):
    write_video(tmp_path / "tank.mp4", render_open_field(shape), fps=24)
    source, chunks = RecordingSource((str(tmp_path / "tank.mp4"),), "tank", animals=1), []
    info = track_recording(source, TrackingSettings(), chunks.extend)
    (arena,) = info.arenas
    assert (arena.x, arena.y, arena.radius) == pytest.approx((160, 90, radius), abs=2)
    activity = compute_burst_duration(chunks, info)
    values = measure_endpoints(activity, lambda: chunks, info, [], arena="tank").values
    # On a square, the circle of radius 52 is beyond 65 / √2 for 62% of its length.
    assert values["near_wall"][0] == pytest.approx(near_wall, abs=2, nan_ok=True)
