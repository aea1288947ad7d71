"""Edge and plate effects on mean activity, between animals of the same groups."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from danioflow.core.plates import get_plate
from danioflow.core.recording import RecordingInfo
from danioflow.stats.compare import estimate_difference
from danioflow.stats.fdr import ALPHA, adjust_p_values
from danioflow.stats.results import Labels, TestResult
from danioflow.study.events import expand_events
from danioflow.study.model import Animal, Recording

MIN_PLATE_EFFECT_PERCENT = 25  # plates always differ a little, and the comparisons allow for that
_MIN_ANIMALS = 3  # on each side of a test
_COLUMN_SUFFIXES = {"estimate": "percent", "ci_low": "low", "ci_high": "high", "p": "p_adjusted"}


def estimate_plate_effects(
    animals: pd.DataFrame, recordings: Mapping[str, Recording], infos: Mapping[str, RecordingInfo]
) -> pd.DataFrame:
    """Return each recording's edge and plate effect in percent, with 95% limits and adjusted p.

    The edge effect is of outer wells against inner ones, and the plate effect is against the median
    plate. `animals` has recording, animal and activity. Animals are compared within strata, in
    which all factors, the stimuli and the activity unit are equal.
    """
    wells = _build_well_table(animals.dropna(subset="activity"), recordings, infos)
    plate_means = wells.groupby(["stratum", "recording"])["activity"].mean().groupby("stratum")
    wells["expected"] = wells["stratum"].map(plate_means.median().where(plate_means.size() > 1))
    effects: dict[str, pd.Series] = {}
    for effect, test_effect in (("edge", _test_edge_effect), ("plate", _test_plate_effect)):
        tests = {name: test_effect(rows) for name, rows in wells.groupby("recording")}
        table = pd.DataFrame(
            [[getattr(test, field) for field in _COLUMN_SUFFIXES] for test in tests.values()],
            list(tests),
            list(_COLUMN_SUFFIXES),
        ).reindex(list(recordings))
        table["p"] = adjust_p_values(table["p"].to_numpy(float))
        effects |= {f"{effect}_{suffix}": table[key] for key, suffix in _COLUMN_SUFFIXES.items()}
    return pd.DataFrame(effects).astype(float)


def flag_plate_effects(effects: pd.DataFrame) -> dict[str, pd.Series]:
    """Return the masks of the flags `edge` and `plate`, for `estimate_plate_effects`' `effects`."""
    is_large = effects["plate_percent"].abs() > MIN_PLATE_EFFECT_PERCENT
    return {
        "edge": effects["edge_p_adjusted"] < ALPHA,
        "plate": is_large & (effects["plate_p_adjusted"] < ALPHA),
    }


def _build_well_table(
    animals: pd.DataFrame, recordings: Mapping[str, Recording], infos: Mapping[str, RecordingInfo]
) -> pd.DataFrame:
    """Return the `animals` that are on plates, with their stratum and whether the well is outer."""
    rows: list[tuple[str, str, float, bool, int]] = []
    strata: dict[object, int] = {}
    for name, recording_rows in animals.groupby("recording", sort=False):
        recording, info = recordings[name], infos[name]
        if not (plate := get_plate(recording.factors["arena"])):
            continue
        grid = np.reshape(plate.wells, (plate.rows, plate.columns))
        is_outer = dict.fromkeys(plate.wells, True) | dict.fromkeys(grid[1:-1, 1:-1].ravel(), False)
        stimuli = frozenset(event.stimulus for event in expand_events(recording, info))
        for well, activity in zip(
            recording_rows["animal"], recording_rows["activity"], strict=True
        ):
            factors = recording.factors | recording.animals.get(well, Animal()).factors
            key = info.activity_unit, stimuli, frozenset(factors.items())
            stratum = strata.setdefault(key, len(strata))
            rows += [(name, well, activity, is_outer[well], stratum)] if well in is_outer else []
    dtypes = {"recording": str, "individual": str, "activity": float, "outer": bool, "stratum": int}
    return pd.DataFrame(rows, columns=list(dtypes)).astype(dtypes)


def _test_edge_effect(wells: pd.DataFrame) -> TestResult:
    """Test outer minus inner `wells`, in percent of the inner mean. NaN if that is undefined."""
    is_outer, activity = wells["outer"].to_numpy(), wells["activity"].to_numpy()
    inner = activity[~is_outer]
    if min(is_outer.sum(), len(inner)) < _MIN_ANIMALS or not inner.mean() > 0:
        return TestResult()
    strata = wells[["stratum"]].astype(str)
    percent = 100 * activity / inner.mean()
    difference = estimate_difference(percent, wells.assign(plate=""), is_outer, strata)
    return difference.compute_test(0, Labels())


def _test_plate_effect(wells: pd.DataFrame) -> TestResult:
    """Test the ratio of observed to expected activity in `wells`. NaN if there are too few.

    The expectation is each stratum's median plate, so that an outlying plate biases no other. The
    standard error is that of a ratio estimator, for which scipy has no test.
    """
    activity, expected = wells.loc[wells["expected"] > 0, ["activity", "expected"]].to_numpy().T
    if len(activity) < _MIN_ANIMALS:
        return TestResult()
    ratio = activity.sum() / expected.sum()
    se = np.std(activity - ratio * expected, ddof=1) / np.sqrt(len(activity)) / expected.mean()
    return TestResult().add_t_test(100 * (ratio - 1), 100 * max(se, 1e-9), len(activity) - 1)
