"""The sleep sums of animals whose terminal immobility removes a part of each phase."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from danioflow.endpoints.columns import ALL_TIME, Phase
from danioflow.endpoints.definitions import WAKING_ACTIVITY
from danioflow.endpoints.inputs import (
    MIN_SLEEP_PERIOD_S,
    Derived,
    Input,
    SleepBouts,
    SleepRuns,
    Sum,
    divide,
)
from danioflow.endpoints.phases import DARK, LIGHT


def reweight_sleep(phases: Mapping[Phase, dict[Input, Any]], is_immobile: np.ndarray) -> None:
    """Scale the sleep sums in `phases` to each entire phase, in place, where `is_immobile`.

    A larva that dies by day has missed a night, so its light and dark are weighted as they are in
    the recording. A sum is NaN if too little of its phase precedes the immobility.
    """
    keys = [
        key
        for key in phases[ALL_TIME]
        if key == WAKING_ACTIVITY
        or (isinstance(key, Sum) and key.stream in (SleepRuns, SleepBouts))
    ]
    if Sum(SleepRuns) not in keys:
        return
    for values in phases.values():
        phase_s, scored_s = values[Derived.CONTEXT].phase_s, values[Sum(SleepRuns)]
        is_sufficient = scored_s >= min(MIN_SLEEP_PERIOD_S, phase_s / 2)
        weights = np.where(is_immobile, divide(phase_s, scored_s * is_sufficient), 1.0)
        values.update({key: values[key] * weights for key in keys})
    # A stratum of a few minutes, such as a flash, does not determine sleep.
    total_s = phases[ALL_TIME][Derived.CONTEXT].phase_s
    strata = [
        phases[phase]
        for phase in (LIGHT, DARK)
        if phase in phases and phases[phase][Derived.CONTEXT].phase_s > 0.05 * total_s
    ]
    for key in keys if len(strata) > 1 else ():
        pooled = sum(values[key] for values in strata)
        phases[ALL_TIME][key] = np.where(is_immobile, pooled, phases[ALL_TIME][key])
