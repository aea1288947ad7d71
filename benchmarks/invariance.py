"""The real recordings in which invariance_calibration.py tests artefacts, by scenario name."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from peers import DATA

from danioflow import read_activity
from danioflow.core.plates import STANDARD_PLATES
from danioflow.simulate.recording import ArrayRecording
from danioflow.study.model import Stimulus

WELLS = STANDARD_PLATES["plate96"].wells
KROLL = DATA / "f0knockout"


def pivot_positions(table: pd.DataFrame, animal: str, x: str, y: str) -> pd.DataFrame:
    """Return complex positions by the column `animal` and by frame, with NaN in absent frames."""
    xs, ys = (table.pivot(index=animal, columns="frame", values=axis) for axis in (x, y))
    frames = range(xs.columns.min(), xs.columns.max() + 1)
    return xs.reindex(columns=frames) + 1j * ys.reindex(columns=frames)


def read_drtracker() -> list[ArrayRecording]:
    """Return 24 larvae, 2 min at 25 fps and 5.4 px per mm.

    Most resting steps are exactly 0, so the jitter artefacts scale a nominal SD of 0.1 px.
    """
    positions = pivot_positions(pd.read_csv(DATA / "drtracker/tidy_derived.csv"), "well", "x", "y")
    return [
        ArrayRecording(
            animals=tuple(positions.index),
            samples=positions.to_numpy() / 5.4,
            interval_s=1 / 25,
            arena="plate24",
            jitter_sd=0.1 / 5.4,
            pixel_size=1 / 5.4,
        )
    ]


def estimate_jitter_sd(positions: np.ndarray) -> float:
    """Return the jitter per axis from third differences, which smooth swimming hardly affects."""
    rayleigh_median, variance_ratio = np.sqrt(2 * np.log(2)), 20
    return np.nanmedian(np.abs(np.diff(positions, 3))) / rayleigh_median / np.sqrt(variance_ratio)


def read_guppies(name: str, fps: float, body_px: float, segment_count: int) -> list[ArrayRecording]:
    """Return each trial of trackr's `name` as `segment_count` recordings of equal length.

    At a low `fps`, swimming hides the jitter, which is then taken as 1% of `body_px`.
    """
    recordings = []
    for _, trial in pd.read_csv(DATA / f"trackr/{name}_derived.csv").groupby("trial"):
        positions = pivot_positions(trial, "animal", "X", "Y")
        segments = positions.to_numpy()[:, : positions.shape[1] // segment_count * segment_count]
        recordings += [
            ArrayRecording(
                animals=tuple(map(str, positions.index)),
                samples=segment,
                interval_s=1 / fps,
                arena="tank",
                unit="px",
                jitter_sd=estimate_jitter_sd(segment) if fps > 10 else 0.01 * body_px,
                pixel_size=1.0,
                body_length=body_px,
            )
            for segment in np.split(segments, segment_count, axis=1)
        ]
    return recordings


def read_sleep() -> list[ArrayRecording]:
    """Return the 86 larvae of one scn1lab experiment, over 48 h in 60 s bins."""
    table = read_activity(KROLL / "190813_07_DATA.txt")
    samples = table.pivot(index="animal", columns="start_s", values="activity")
    samples = samples.loc[table["animal"].unique()].to_numpy()
    clock_h = pd.read_csv(KROLL / "190813_07_DATA.txt", sep="\t", skiprows=[1]).iloc[:, -1]
    first_dawn = int(np.flatnonzero(np.diff(clock_h) < 0)[0]) + 1
    wells = np.sort(
        pd.read_csv(KROLL / "080819_07genotype.txt", sep="\t", header=1).stack().dropna()
    )
    indices = wells.astype(int) - 1
    events = {14: "light_off", 24: "light_on", 38: "light_off"}
    return [
        ArrayRecording(
            animals=tuple(WELLS[index] for index in indices),
            samples=samples[indices, first_dawn : first_dawn + 2880],
            interval_s=60.0,
            arena="plate96",
            unit="s of middur",
            events=tuple(Stimulus(3600.0 * hour, stimulus) for hour, stimulus in events.items()),
        )
    ]


def read_mustard_oil() -> list[ArrayRecording]:
    """Return the 45 larvae of the mustard-oil assay, in 1 s bins."""
    samples = pd.read_csv(KROLL / "070220_07_deltapxsqsec.csv", header=None).to_numpy(float).T
    return [
        ArrayRecording(
            animals=tuple(WELLS[: len(samples)]),
            samples=samples[:, 900:],
            interval_s=1.0,
            arena="plate96",
            unit="changed pixels",
            events=(Stimulus(381.0, "mustard_oil"),),
        )
    ]


# Each scenario's reader, and the stimulus of its response analysis.
REAL_SCENARIOS: dict[str, tuple[Callable[[], list[ArrayRecording]], str]] = {
    "drtracker": (read_drtracker, ""),
    "trackr_shoals": (lambda: read_guppies("guppy_shoals", 2, 16, 1), ""),
    "trackr_pairs": (lambda: read_guppies("guppy_pairs", 30, 50, 5), ""),
    "f0knockout_sleep": (read_sleep, ""),
    "f0knockout_oil": (read_mustard_oil, "mustard_oil"),
}
