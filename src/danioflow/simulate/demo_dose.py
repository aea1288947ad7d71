"""The demo's dose series: a sedative that suppresses the larvae's activity in the dark."""

import numpy as np
import pandas as pd

from danioflow.core.recording import RecordingInfo, RecordingSource
from danioflow.dose.simulate import CONTROL_MEAN, TrueCurve
from danioflow.simulate.export import write_export
from danioflow.stats.seeds import create_rng
from danioflow.study.events import expand_events, find_dark_periods
from danioflow.study.model import EMPTY_WELL_REASON, Recording

DURATION_S, BIN_S = 80, 2
DARK_CURVE = TrueCurve(effect=-7.0, ec50=2.0, slope=1.5)  # in the light there is no effect
_LIGHT_MEAN = 3.0
_LARVA_SD, _PLATE_SD = 0.15, 0.08  # of log activity
_GAMMA_SHAPE = 4.0


def write_recording(recording: Recording, source: RecordingSource, seed: int) -> None:
    """Write the millimetres that each larva of `recording` swims in each bin."""
    wells = {
        name: animal
        for name, animal in recording.animals.items()
        if animal.exclude != EMPTY_WELL_REASON
    }
    dose = np.array([float(animal.factors["dose"].split()[0]) for animal in wells.values()])
    starts_s = np.arange(0, DURATION_S, BIN_S)
    events = expand_events(recording, RecordingInfo("", (), DURATION_S))
    is_dark = (
        np.ravel(find_dark_periods(events, DURATION_S)).searchsorted(starts_s, "right") % 2 == 1
    )
    rng = create_rng(seed, recording.name)
    scale = np.exp(rng.normal(0, _PLATE_SD) + rng.normal(0, _LARVA_SD, (len(dose), 1)))
    dark_mean = CONTROL_MEAN + DARK_CURVE.predict(dose)[:, None]
    mean = scale * np.where(is_dark, dark_mean, _LIGHT_MEAN)
    table = {
        "animal": np.repeat(list(wells), len(starts_s)),
        "start_s": np.tile(starts_s, len(wells)),
        "activity (mm)": rng.gamma(_GAMMA_SHAPE, mean / _GAMMA_SHAPE).ravel().round(2),
    }
    write_export(pd.DataFrame(table), source.paths[0])
