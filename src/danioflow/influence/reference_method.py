"""The method of Butail et al. 2014: binned transfer entropy, its surrogates and its sweep."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from msgspec.structs import replace

from danioflow.influence.entropy import MAX_BATCH_SYMBOLS, transfer_entropies
from danioflow.influence.replica import apply_fitted_path
from danioflow.influence.series import Series, extract_normalised_series, round_to_frames
from danioflow.influence.settings import InfluenceSettings
from danioflow.influence.summary import FOCAL, ROLE_LABELS, InfluenceSummary, Scale, Trial
from danioflow.influence.trajectories import load_trials
from danioflow.io.store import TrackLoader
from danioflow.motion.sampling import SampledPositions
from danioflow.stats.seeds import create_rng

_SWEEP_INTERVALS_S = (0.06, 0.13, 0.2, 0.33, 0.5, 0.67, 1, 1.33, 1.67, 2, 2.5, 3, 3.5, 4, 4.5, 5)
SWEEP_BIN_COUNTS = np.arange(4, 31)


def choose_scale(
    summary: InfluenceSummary, settings: InfluenceSettings, rates: pd.DataFrame | None = None
) -> Scale:
    """Return the scale in `settings`, or the mean of those chosen in the expansion `rates`."""
    interval_s, bin_count = settings.interval_s, settings.bins
    if rates is not None and len(choices := rates[rates["chosen"].astype(bool)]):
        interval_s, bin_count = float(choices["interval_s"].mean()), round(choices["bins"].mean())
    return Scale(summary.variable, summary.axis, interval_s, bin_count)


def estimate_paper_link(
    frames: SampledPositions,
    source: str,
    target: str,
    scale: Scale,
    shuffle_count: int,
    rng: np.random.Generator,
) -> dict[str, Any] | None:
    """Return the columns of trials.csv from `source` to `target`, or None without a transition.

    The paper tests no single trial, so the p-value is from `shuffle_count` shuffles of the source.
    """
    *pair, transition_mask = _bin_pair(frames, source, target, scale, scale.bins)
    if not len(starts := np.flatnonzero(transition_mask)):
        return None
    bits, exceedance_count = transfer_entropies(pair[0], pair[1], transition_mask)[0], 0
    batch_size = max(1, MAX_BATCH_SYMBOLS // len(transition_mask))
    for start in range(0, shuffle_count, batch_size):
        sources, targets = (
            np.tile(row, (min(batch_size, shuffle_count - start), 1)) for row in pair
        )
        sources[:, starts] = rng.permuted(sources[:, starts], axis=1)
        shuffled_bits = transfer_entropies(sources, targets, transition_mask)
        exceedance_count += int(np.sum(shuffled_bits >= bits - 1e-12))
    step_s = round(round_to_frames(scale.interval_s, frames.step_s), 6)
    return {
        **dict.fromkeys(["te_bits", "raw_bits"], bits),
        **dict.fromkeys(["step_s", "history_s", "delay_s", "longest_delay_s"], step_s),
        "p": (exceedance_count + 1) / (shuffle_count + 1),
        "transitions": len(starts),
    }


def build_surrogate_table(
    summary: InfluenceSummary,
    read_tracks: TrackLoader,
    settings: InfluenceSettings,
    scale: Scale,
    seed: int,
) -> pd.DataFrame:
    """Return the bits from each fitted replica, at a random phase, to a random fish in a group."""
    rows = []
    for group in summary.order:
        pairs = [
            (trial, source, fish)
            for trial in summary.trials
            for source, fish in trial.list_pairs()
            if source in trial.replicas and trial.groups[fish] == group
        ]
        rng = create_rng(seed, "influence", "surrogates", group)
        for (trial, source, fish), index in zip(pairs, rng.permutation(len(pairs)), strict=True):
            donor_trial, donor, _ = pairs[index]
            shift = rng.uniform(0, np.pi)
            [(_, frames)] = load_trials([trial], read_tracks, settings)
            frames = apply_fitted_path(frames, source, donor_trial.replicas[donor], shift)
            bits = transfer_entropies(*_bin_pair(frames, source, fish, scale, scale.bins))[0]
            label = f"{donor} of {donor_trial.recording}, shifted"
            rows.append((group, trial.recording, label, fish, shift, bits))
    return pd.DataFrame(
        rows, columns=["group", "recording", "source", "target", "shift", "te_bits"]
    )


def build_sweep_tables(
    trials: Iterable[tuple[Trial, SampledPositions]], scale: Scale
) -> dict[str, pd.DataFrame]:
    """Return the bits from source to target minus the reverse, by interval and bin count.

    `sweeps` has each pair of `trials`, and `sweep` the group means. `scale` gives the variable.
    """
    sweeps = pd.concat(
        (
            _sweep_pair(trial, frames, *pair, scale)
            for trial, frames in trials
            for pair in trial.list_pairs()
        ),
        ignore_index=True,
    )
    role_columns = ["source_role", "target_role"]
    names = sweeps.loc[sweeps["source_role"] == "first fish", ["source", "target"]]
    if len(names.drop_duplicates()) == 1:  # all pairs without roles have the same track names
        sweeps.loc[names.index, role_columns] = names.to_numpy()
    differences = sweeps.groupby(["group", *role_columns, "interval_s", "bins"])["difference_bits"]
    means = differences.agg(difference_bits="mean", pairs="count").reset_index()
    return {
        "sweeps": sweeps.drop(columns=role_columns),
        "sweep": means.rename(columns={"source_role": "source", "target_role": "target"}),
    }


def _sweep_pair(
    trial: Trial, frames: SampledPositions, source: str, target: str, scale: Scale
) -> pd.DataFrame:
    """Return the rows of `sweeps` for `source` and `target`, with a label for each one's role."""
    role, intervals_s = trial.roles[source], select_sweep_intervals(frames)
    binned_pairs = [
        _bin_pair(frames, source, target, replace(scale, interval_s=interval_s), SWEEP_BIN_COUNTS)
        for interval_s in intervals_s
    ]
    forward_bits = np.ravel([transfer_entropies(a, b, mask) for a, b, mask in binned_pairs])
    reverse_bits = np.ravel([transfer_entropies(b, a, mask) for a, b, mask in binned_pairs])
    return pd.DataFrame(
        {
            "recording": trial.recording,
            "group": trial.groups[target],
            "source": source,
            "target": target,
            "source_role": "first fish" if role == FOCAL else ROLE_LABELS[role],
            "target_role": "second fish" if role == FOCAL else "fish",
            "interval_s": np.repeat(intervals_s, len(SWEEP_BIN_COUNTS)),
            "bins": np.tile(SWEEP_BIN_COUNTS, len(intervals_s)),
            "te_bits": forward_bits,
            "difference_bits": forward_bits - reverse_bits,
        }
    )


def select_sweep_intervals(frames: SampledPositions) -> list[float]:
    """Return the sweep's intervals, in seconds, that are within 12% of a number of `frames`."""
    return [
        interval_s
        for interval_s in _SWEEP_INTERVALS_S
        if abs(round_to_frames(interval_s, frames.step_s) / interval_s - 1) < 0.12
    ]


def extract_pair_series(frames: SampledPositions, source: str, target: str, scale: Scale) -> Series:
    """Return `source` and `target`, normalised, as two columns with the gaps of both."""
    values, run_lengths = zip(
        *(
            extract_normalised_series(frames, name, scale.variable, scale.axis, scale.interval_s)
            for name in (source, target)
        ),
        strict=True,
    )
    return Series(np.column_stack(values), np.minimum(*run_lengths))


def bin_values(values: np.ndarray, bin_counts: np.ndarray | int) -> np.ndarray:
    """Return the indices of `values` in equal bins from -1 to 1, transposed. NaN is in bin 0.

    One column of `values` with several `bin_counts` gives a row for each bin count.
    """
    counts = np.reshape(bin_counts, (-1, 1))
    return np.minimum((np.nan_to_num(values.T, nan=-1) + 1) / 2 * counts, counts - 1).astype("u1")


def _bin_pair(
    frames: SampledPositions, source: str, target: str, scale: Scale, bin_counts: np.ndarray | int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the symbols of `source` and `target`, and a mask of the transitions without a gap."""
    values, run_length = extract_pair_series(frames, source, target, scale)
    source_symbols, target_symbols = (bin_values(column, bin_counts) for column in values.T)
    return source_symbols, target_symbols, run_length[1:] > 0
