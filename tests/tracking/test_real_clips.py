"""Every clip of benchmarks/real_clips.py meets its limits, as published and transformed."""

import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))
real_clips, identities = import_module("real_clips"), import_module("identities")

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("arena", ["1x1", "tank"])
def test_the_heading_matches_the_reference(arena):
    if not identities.LARVA_VIDEO.exists():
        pytest.skip(f"{identities.LARVA_VIDEO} is absent")
    assert np.mean(identities.measure_heading_errors(arena) < 20) >= 0.9


def test_ten_simulated_fish_keep_their_identities_for_ten_minutes(tmp_path):
    assert identities.score_long_shoal(tmp_path).idf1 >= 0.95


@pytest.mark.parametrize(
    ("transform_name", "with_body_length"),
    [*((name, False) for name in real_clips.TRANSFORMS), ("original", True)],
)
@pytest.mark.parametrize("name", real_clips.CLIPS)
def test_a_real_clip_is_tracked_by_default(name, transform_name, with_body_length, tmp_path):
    clip = real_clips.CLIPS[name]
    if not (clip.list_paths() and real_clips.DATA.is_dir()):
        pytest.skip(f"{clip.path} or its reference is absent")
    score, *_ = real_clips.evaluate_clip(name, transform_name, tmp_path, with_body_length)
    if clip.emptied_wells and transform_name == "rescaled" and score.false_count:
        assert (score.recall, score.unmarked_false_count) == (1, 0)
        pytest.xfail("with bodies of 17 px, marks on the rim pass for uncertain larvae")
    assert score.animal_count in clip.animal_counts
    assert (score.light_event_count, score.has_shift) == (clip.light_event_count, False)
    if clip.is_reference_complete:
        assert score.unmarked_false_count <= 0.1 * score.false_count
    if name == "side_view" and score.false_fraction >= clip.max_false_fraction:
        assert score.recall >= 0.8
        pytest.xfail("fish that fade in front of the floor's edge give too many false positions")
    if clip.read_reference:
        assert score.recall >= clip.min_recall
        assert score.false_fraction < clip.max_false_fraction
