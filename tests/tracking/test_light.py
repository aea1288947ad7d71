import numpy as np
import pytest

from danioflow.core.recording import Event
from danioflow.tracking.light import LightMeter, detect_light_events

TIMES_S = np.arange(200) / 25


def test_each_switch_is_timed_at_its_first_frame():
    levels = np.where((TIMES_S >= 2) & (TIMES_S < 5), 60.0, 180.0)
    levels += np.random.default_rng(0).normal(0, 0.3, 200)
    assert detect_light_events(TIMES_S, levels) == (Event(2.0, "light_off"), Event(5.0, "light_on"))


def test_exposure_adaptation_after_a_switch_adds_no_event():
    levels = np.where(TIMES_S < 2, 80, 150 + 70 * np.exp(-(TIMES_S - 2) / 0.4))
    assert detect_light_events(TIMES_S, levels) == (Event(2.0, "light_on"),)


@pytest.mark.parametrize(
    "levels",
    [
        np.where(np.isin(np.arange(200), (0, 70, 71, 199)), 0.0, 150.0),
        150 + 6 * np.sin(2.5 * np.arange(200)),
        np.linspace(150, 120, 200),
    ],
    ids=["blank frames", "flicker", "drift"],
)
def test_other_brightness_changes_give_no_event(levels):
    assert detect_light_events(TIMES_S, levels) == ()


@pytest.mark.parametrize("frame_count", [98, 2000])
def test_mains_flicker_in_high_speed_video_gives_no_event(frame_count):
    times_s = np.arange(frame_count) / 1000
    levels = np.where(times_s % 0.02 < 0.005, 130.0, 150.0)
    assert detect_light_events(times_s, levels) == ()
    if frame_count > 1000:
        (event,) = detect_light_events(times_s, np.where(times_s < 1.01, levels, levels / 2))
        assert event == Event(1.01, "light_off")


@pytest.mark.parametrize(("duration_s", "event_count"), [(0.1, 0), (0.3, 2)])
def test_a_flash_must_persist(duration_s, event_count):
    levels = np.where((TIMES_S >= 2) & (2 + duration_s > TIMES_S), 200.0, 100.0)
    assert len(detect_light_events(TIMES_S, levels)) == event_count


@pytest.mark.parametrize("px_per_frame", [8, 100])
def test_a_moving_shadow_neither_adds_nor_hides_an_event(px_per_frame):
    meter, rng = LightMeter(), np.random.default_rng(0)
    for number in range(200):
        image = np.full((200, 300), 200.0 if number < 150 else 120.0)
        image[:, 240:] = 5  # beside the plate
        shadow_width = min(px_per_frame * min(number - 40, 90 - number), 100)
        image[:, : max(shadow_width, 0)] *= 0.2
        luma = np.clip(rng.normal(image, 2), 0, 255).astype(np.uint8)
        meter.add_frame(number / 10, luma)
    assert meter.detect_events() == (Event(15.0, "light_off"),)
