"""The activity after each event, binarised as in the paper."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from danioflow.core.errors import InputError, format_list
from danioflow.core.recording import RecordingInfo
from danioflow.response.settings import PAPER_WINDOW_S, ResponseSettings
from danioflow.study.selection import MAX_WINDOW_BINS
from danioflow.study.stimulus_windows import StimulusWindow, locate_bins, weigh_baseline_bins

# A bin narrower than this fraction of the nominal width is a recording's truncated last bin. It is
# less likely to contain a movement, so it is not comparable with the others.
_MIN_WIDTH_FRACTION = 0.9
# The bin that contains an event is skipped if most of it, and this much of the window, precede it.
_MAX_EARLY_FRACTION = 0.1
_MIN_BINS_FOR_DONOR = 5  # a shorter window would consist largely of another animal's data


@dataclass(frozen=True)
class Windows:
    """The bins after each event.

    `table` has a row for each trial and bin: the trial's columns, then trial, step (the bin's
    index), time_s (of its centre, since the event), t (minutes from the window's centre), activity,
    moved, and baseline if that is requested. `diagnostics` has a row for each trial: the fraction
    of its bins that is `missing`, and its `offset`, the bins from the event to its start.
    """

    table: pd.DataFrame
    diagnostics: pd.DataFrame
    notes: list[str]


def get_common_unit(infos: Mapping[str, RecordingInfo], names: Iterable[str]) -> str:
    """Return the activity unit of the recordings `names`, whose `infos` have a common bin width.

    Raise InputError if they differ in unit.
    """
    examples = {infos[name].activity_unit: name for name in reversed(list(names))}
    if len(examples) > 1:
        raise InputError(
            "recordings in different units cannot be pooled: "
            f"{format_list(f'{name} has {unit}' for unit, name in examples.items())}; select one "
            "unit with `where`, or set `import: {activity_unit: ...}` if they are the same"
        )
    return next(iter(examples))


def get_requested_window_s(settings: ResponseSettings, first_event_s: float) -> float | None:
    """Return `settings.window_s`, or None if the default length applies.

    If `first_event_s` is the start of the analysed time, `settings.to_s` also requests a length.
    """
    if settings.to_s is not None and first_event_s == (settings.from_s or 0.0):
        return settings.window_s or float(settings.to_s - first_event_s)
    return settings.window_s


def get_window_length_s(settings: ResponseSettings, first_event_s: float) -> float:
    """Return the longest window that `settings` allow: as requested, or the paper's."""
    return get_requested_window_s(settings, first_event_s) or PAPER_WINDOW_S


def cut_windows(
    trials: pd.DataFrame,
    read_activity: Callable[[str], pd.DataFrame],
    bin_s: float,
    windows: Mapping[str, Sequence[StimulusWindow]],
    has_baseline: bool = False,
) -> Windows:
    """Return the bins of each of `trials`, which has recording, animal, group and event_s.

    `windows` and `read_activity` give a recording's windows and its bins of `bin_s` seconds, by its
    name. One recording is in memory at a time.
    """
    trials, tables, row_count = trials.reset_index(drop=True), [], 0
    for name, recording_trials in trials.groupby("recording", observed=True, sort=False):
        activity = read_activity(str(name))
        for bins in _iter_event_bins(
            recording_trials, activity, bin_s, windows[name], has_baseline
        ):
            tables.append(bins)
            if (row_count := row_count + len(bins)) > MAX_WINDOW_BINS:
                raise InputError(
                    f"the windows hold more than {MAX_WINDOW_BINS:,} bins; shorten `window_s`, or "
                    "select fewer events with `where`"
                )
    if not row_count:
        raise InputError(
            f"no recording has data after its event (at {format_list(trials['event_s'].unique())} "
            "s); check the times in the events sheet"
        )
    bins = pd.concat(tables).sort_values(["trial", "step"], ignore_index=True)
    by_trial = bins.groupby("trial")
    bin_count = max(_count_bins(each, bin_s) for name in windows for each in windows[name])
    diagnostics = pd.DataFrame(
        {"missing": 1 - by_trial.size() / bin_count, "offset": by_trial["offset"].first()}
    )
    notes = _describe_gaps(bins, bin_count)
    bins = bins.drop(columns=["offset", "is_filled"])
    table = pd.concat([trials.iloc[bins["trial"]].reset_index(drop=True), bins], axis=1)
    centre_s = (table["time_s"].min() + table["time_s"].max()) / 2
    table = table.assign(t=(table["time_s"] - centre_s) / 60, moved=table["activity"] > 0)
    return Windows(table, diagnostics.reindex(trials.index).fillna({"missing": 1.0}), notes)


def _iter_event_bins(
    trials: pd.DataFrame,
    activity: pd.DataFrame,
    bin_s: float,
    windows: Sequence[StimulusWindow],
    has_baseline: bool,
) -> Iterator[pd.DataFrame]:
    """Yield the bins of one recording's `trials`, for each event that is among `windows`."""
    is_usable = (activity["width_s"] >= _MIN_WIDTH_FRACTION * bin_s) & activity["activity"].notna()
    activity = activity[is_usable].sort_values("start_s", kind="stable")
    starts_s, by_time = activity["start_s"].to_numpy(), {each.time_s: each for each in windows}

    def select_bins(event_trials: pd.DataFrame, from_s: float, to_s: float) -> pd.DataFrame:
        bins = activity.iloc[slice(*starts_s.searchsorted([from_s - 2 * bin_s, to_s + bin_s]))]
        ids = event_trials[["animal", "group"]].astype(str).reset_index(names="trial")
        return ids.merge(bins.astype({"animal": str}), on="animal")

    for event_s, event_trials in trials.groupby("event_s"):
        if not (window := by_time.get(event_s)):
            continue
        bins = select_bins(event_trials, event_s, event_s + window.length_s + bin_s)
        if bins.empty:
            continue
        bins = _index_response_bins(bins, window, bin_s)
        if has_baseline:
            end_s, length_s = window.baseline_end_s, window.baseline_s
            before = select_bins(event_trials, end_s - length_s, end_s)
            weights = weigh_baseline_bins(before["start_s"].to_numpy(), end_s, length_s, bin_s)
            weights *= ~before["is_filled"].to_numpy(bool)
            sums = pd.DataFrame({"activity": weights * before["activity"], "weight": weights})
            sums = sums.groupby(before["trial"]).sum().query("weight > 0.01")
            bins["baseline"] = bins["trial"].map(sums["activity"] / sums["weight"])
        yield bins


def _count_bins(window: StimulusWindow, bin_s: float) -> int:
    """Return the number of bins whose centre is in `window`, and that precede the next stimulus."""
    length_s = window.length_s + bin_s / 2
    if window.length_s <= window.interval_s:
        length_s = min(length_s, window.interval_s + 0.1 * bin_s)
    return max(1, int(length_s / bin_s + 1e-6))


def _index_response_bins(bins: pd.DataFrame, window: StimulusWindow, bin_s: float) -> pd.DataFrame:
    """Return those of `bins` that are in `window`, with their step, time_s and offset."""
    bin_count = _count_bins(window, bin_s)
    index, offsets = locate_bins(bins["start_s"].to_numpy(), window.time_s, bin_s)
    offset = offsets[np.abs(index).argmin()]
    first = int(offset == 1 or offset > max(0.5, _MAX_EARLY_FRACTION * bin_count))
    bins = bins.assign(
        step=index.astype(int) - first,
        time_s=bins["start_s"] + bins["width_s"] / 2 - window.time_s,
        offset=first - offset,
    )
    bins = bins[bins["step"].between(0, bin_count - 1)]
    # The gap model fills a bin from its neighbours, which do not show the stimulus. So the first
    # bin is taken from another animal of the group.
    onsets = bins[bins["step"] == 0]
    if onsets["is_filled"].any():
        levels = onsets["activity"].mask(onsets["is_filled"])
        if bin_count >= _MIN_BINS_FOR_DONOR:
            levels = levels.groupby(onsets["group"]).transform(lambda rows: rows.ffill().bfill())
        bins.loc[onsets.index, "activity"] = levels
    columns = ["trial", "time_s", "activity", "step", "offset", "is_filled"]
    return bins[columns].dropna(subset="activity")


def _describe_gaps(bins: pd.DataFrame, bin_count: int) -> list[str]:
    """Return notes on the missing bins and baselines of windows of `bin_count` bins."""
    notes, total = [], bins["trial"].nunique() * bin_count
    if count := bins["is_filled"].sum():
        notes.append(f"{count:,} of {total:,} bins are short gaps, and are imputed.")
    if count := total - len(bins):
        notes.append(f"{count:,} of {total:,} bins are gaps in a recording, and not used.")
    if "baseline" in bins and (count := bins.loc[bins["baseline"].isna(), "trial"].nunique()):
        if bins["baseline"].isna().all():
            raise InputError("there are no data before the events; remove `baseline_s`")
        notes.append(f"{count} windows have no baseline, and are not in the test of amount.")
    return notes
