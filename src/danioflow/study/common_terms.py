"""The common time span and resolution at which the recordings of one analysis are compared."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain

from msgspec import Struct

from danioflow.core.recording import RecordingInfo
from danioflow.motion.resolution import (
    Resolution,
    compute_stride,
    convert_info,
    count_smoothing_samples,
    find_common_resolution,
    get_rounding_quantum,
    pool_noise,
    predict_noise,
)
from danioflow.study.common_span import CommonSpan, find_common_span
from danioflow.study.model import TRACK_ID_COLUMNS
from danioflow.study.selection import SelectedAnimals

ABORTED_REASON = "in an aborted recording"
# Rounding by less than this fraction of the movement threshold is applied without a note.
_MIN_REPORTED_QUANTUM = 0.05


class CommonTerms(Struct, frozen=True):
    resolution: Resolution
    span: CommonSpan = CommonSpan()
    jitter_ratio: float = 1.0  # of the noisiest group's typical jitter to the quietest group's
    is_interpolated: bool = False  # a frame rate is no integer multiple of the common one


def harmonize(
    selected: SelectedAnimals, infos: Mapping[str, RecordingInfo]
) -> tuple[SelectedAnimals, CommonTerms]:
    """Return `selected` without aborted recordings, and the terms that all the others support.

    Its notes gain a sentence for each change. Only the included animals set the thresholds.
    """
    used = {name: infos[name] for name in selected.trials["recording"].unique()}
    span, aborted, notes = find_common_span(
        used, selected.selection.from_s, selected.selection.to_s
    )
    if aborted:
        is_retained = ~selected.trials["recording"].isin(aborted)
        selected = selected.exclude_missing(selected.trials[is_retained], ABORTED_REASON)
    trials = selected.trials
    cells = trials.groupby([name for name in ("group", "second") if name in trials], observed=True)
    groups = [
        list(rows[TRACK_ID_COLUMNS].drop_duplicates().itertuples(index=False, name=None))
        for _, rows in cells
    ]
    used = {name: used[name] for name in used if name not in aborted}
    resolution = find_common_resolution(used, groups)
    notes += _describe_resolution(resolution, used, [*chain(*groups)])
    terms = CommonTerms(
        resolution,
        span,
        _compute_jitter_ratio(used, groups, resolution),
        any(compute_stride(info, resolution) % 1 for info in used.values()),
    )
    return replace(selected, notes=[*selected.notes, *notes]), terms


def _compute_jitter_ratio(
    infos: Mapping[str, RecordingInfo], groups: list[list[tuple[str, str]]], resolution: Resolution
) -> float:
    """Return the largest ratio between the jitter of two of the `groups` that have any."""
    noises = (
        [predict_noise(infos[n], animal, resolution) for n, animal in each] for each in groups
    )
    steps = [pool_noise(noise for noise in each if not noise.is_drift).step for each in noises]
    return max(steps) / min(filter(None, steps)) if any(steps) else 1.0


def _describe_resolution(
    resolution: Resolution, infos: Mapping[str, RecordingInfo], animals: list[tuple[str, str]]
) -> Iterator[str]:
    """Yield a sentence for each way in which `resolution` is coarser than one of `infos`."""
    noise = resolution.noise
    if any(convert_info(info, resolution).bin_s != info.bin_s for info in infos.values()):
        yield f"The bin widths differ, so all are compared in {resolution.bin_s:g} s bins."
    if not (tracked := [info for info in infos.values() if info.length_unit]):
        return
    unit = tracked[0].length_label
    if any(compute_stride(info, resolution) > 1 for info in tracked):
        yield (
            "The frame rates differ, so all tracks are compared at "
            f"{1 / resolution.interval_s:.3g} frames a second."
        )
    if noise.smoothing_s and any(
        count_smoothing_samples(infos[name], animal, resolution) > 1 for name, animal in animals
    ):
        yield f"Some tracks were smoothed over {noise.smoothing_s:.2g} s, so all are smoothed."
    rounded_count = sum(bool(get_rounding_quantum(infos[n], a, resolution)) for n, a in animals)
    if noise.quantum > _MIN_REPORTED_QUANTUM * noise.step and rounded_count > len(animals) / 20:
        yield f"Some coordinates were rounded to {noise.quantum:.2g} {unit}, so all are rounded."
    if noise.step and any(info.noise for info in tracked):
        yield (
            f"All groups share one movement threshold, {noise.step:.2g} {unit} a frame, which "
            "exceeds the jitter of the noisiest group."
        )
