import numpy as np
import pytest

from danioflow.core.recording import RecordingSource
from danioflow.readers.api import import_recording
from danioflow.readers.identify import identify_recording
from danioflow.readers.settings import ImportSettings
from danioflow.states.models import fit_models
from danioflow.states.settings import StatesSettings
from danioflow.states.speeds import measure_speeds
from danioflow.study.model import Recording, Selection


def import_speeds(path, vessel, fps, step_s):
    chunks, infos = {}, {}
    for part in identify_recording(path).parts or [""]:
        source = RecordingSource(
            (str(path),), vessel.replace("plate", "plate24"), fps=fps, part=part or None
        )
        tracks = chunks[part] = []
        infos[part] = import_recording(source, ImportSettings(), tracks.extend, list)
    selection = Selection("real", tuple(Recording(name, name, vessel=vessel) for name in infos))
    return measure_speeds(selection, infos, chunks.get, StatesSettings(step_s=step_s)).table


@pytest.mark.parametrize(
    ("path", "vessel", "fps", "step_s"),
    [
        ("trackr/guppy_shoals_derived.csv", "tank", 2, 1),
        ("trackr/guppy_pairs_derived.csv", "tank", 30, 1),
        ("tracktor/zebrafish_video_tracked.csv", "tank", 60, 1),
        ("tracktor/zebrafish_video_idtracked.txt", "tank", 60, 1),
        ("tracktor/zebrafish_video_toxtracked.txt", "tank", 60, 1),
        ("drtracker/tidy_derived.csv", "plate", 25, 1),
        ("drtracker/tidy_derived.csv", "plate", 25, 0),
    ],
)
def test_every_seed_reaches_the_same_optimum(shared, path, vessel, fps, step_s):
    speeds = import_speeds(shared / "data" / path, vessel, fps, step_s)
    fits_by_seed = [fit_models(speeds, StatesSettings(), seed) for seed in (1, 2, 3)]
    assert all(fit.converged and not fit.notes for fits in fits_by_seed for fit in fits)
    assert np.ptp([[fit.loglik for fit in fits] for fits in fits_by_seed], axis=0).max() < 0.01
    if not step_s:
        assert fits_by_seed[0][0].parameters["zero_1"] == pytest.approx(0.737, abs=0.001)
