"""The resolution at which recordings are measured: bins, frame rate, precision and threshold."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from statistics import median_low

from msgspec import Struct
from msgspec.structs import replace

from danioflow.core.noise import TrackNoise
from danioflow.core.recording import RecordingInfo

# Intervals and bins within this ratio are equal, as 29.97 and 30 frames a second are.
EQUAL_RATIO = 1.03
_NOISE_QUANTILE = 0.75  # of a group's animals, so that one faulty track sets no threshold
_MAX_COMMON_BIN_MULTIPLE = 6
_MIN_SMOOTHING_RATIO = 1.5  # closer widths are within the error of their estimate


class Resolution(Struct, frozen=True, omit_defaults=True):
    """The terms on which recordings are measured. The last two apply to tracks."""

    bin_s: float = 1.0
    interval_s: float = 0.0  # between positions
    noise: TrackNoise = TrackNoise()  # `step` and `travel` are the movement thresholds


def get_resolution(info: RecordingInfo) -> Resolution:
    """Return the recording's own resolution, at which its stored activity was computed."""
    noise = TrackNoise(info.movement_threshold or 0.0, info.travel_threshold or 0.0)
    return Resolution(info.bin_s, get_interval_s(info), noise)


def get_interval_s(info: RecordingInfo) -> float:
    """Return the seconds between the positions of `info`, or 0 if it has no tracks."""
    if not info.length_unit:
        return 0.0
    return info.sample_interval_s or (1 / info.fps if info.fps else 0.0)


def find_common_resolution(
    infos: Mapping[str, RecordingInfo], groups: Iterable[Sequence[tuple[str, str]]]
) -> Resolution:
    """Return the finest resolution that all `groups` support.

    A group is the recording and the name of each of its animals. No other animal has an effect.
    """
    groups = list(groups)
    cells: dict[tuple[int, str], list[TrackNoise]] = {}
    for index, group in enumerate(groups):
        for name, animal in group:
            cells.setdefault((index, name), []).append(get_noise(infos[name], animal))
    used = [infos[name] for _, name in cells]
    precisions = list(map(find_precision, cells.values()))
    precision = TrackNoise(
        smoothing_s=max(each.smoothing_s for each in precisions),
        quantum=max(each.quantum for each in precisions),
    )
    resolution = Resolution(
        find_common_bin_s([info.bin_s for info in used]), max(map(get_interval_s, used)), precision
    )
    noises = [
        pool_noise(predict_noise(infos[name], animal, resolution) for name, animal in group)
        for group in groups
    ]
    step, travel = max(each.step for each in noises), max(each.travel for each in noises)
    return replace(resolution, noise=replace(precision, step=step, travel=travel))


def pool_noise(noises: Iterable[TrackNoise]) -> TrackNoise:
    """Return the thresholds that cover most of `noises`, ignoring tracks without jitter."""
    jittery = [noise for noise in noises if noise.step]
    steps, travels = [0.0], [0.0]
    for is_drift in {noise.is_drift for noise in jittery}:
        similar = [noise for noise in jittery if noise.is_drift == is_drift]
        rank = round(_NOISE_QUANTILE * (len(similar) - 1))
        steps.append(sorted(noise.step for noise in similar)[rank])
        travels.append(sorted(noise.travel for noise in similar)[rank])
    return TrackNoise(max(steps), max(travels))


def find_precision(noises: Sequence[TrackNoise]) -> TrackNoise:
    """Return the typical smoothing and rounding of `noises`."""
    widths_s = [noise.smoothing_s for noise in noises if noise.step or noise.smoothing_s]
    return TrackNoise(
        smoothing_s=median_low(widths_s or [0.0]),
        quantum=median_low([noise.quantum for noise in noises] or [0.0]),
    )


def get_noise(info: RecordingInfo, animal: str) -> TrackNoise:
    """Return the noise of `animal`, or the recording's thresholds if no noise was measured."""
    return info.noise.get(animal, TrackNoise()) if info.noise else get_resolution(info).noise


def predict_noise(info: RecordingInfo, animal: str, resolution: Resolution) -> TrackNoise:
    """Return the thresholds of `animal` once its track is resampled to `resolution`.

    After a moving average of k samples, a step over m samples has sqrt(min(m, k)) / k of the noise.
    """
    noise, interval_s = get_noise(info, animal), get_interval_s(info)
    if not info.noise or not interval_s:
        return noise
    own_width = max(1, noise.smoothing_s / interval_s)
    width = max(own_width, count_smoothing_samples(info, animal, resolution))
    step = noise.step * own_width / width * math.sqrt(min(width, compute_stride(info, resolution)))
    return TrackNoise(step, noise.travel and max(noise.travel, step), noise.is_drift)


def compute_stride(info: RecordingInfo, resolution: Resolution) -> float:
    """Return the number of samples of `info` in one interval of `resolution`, at least 1."""
    stride = max(1.0, resolution.interval_s / (get_interval_s(info) or math.inf))
    return float(round(stride)) if abs(stride / round(stride) - 1) < EQUAL_RATIO - 1 else stride


def count_smoothing_samples(info: RecordingInfo, animal: str, resolution: Resolution) -> int:
    """Return the width of the moving average that smooths `animal` as much as `resolution` is."""
    if not resolution.noise.smoothing_s:
        return 1
    noise = get_noise(info, animal)
    is_measured = noise.smoothing_s or (noise.step and not noise.is_drift)
    own_s = (noise if is_measured else find_precision([*info.noise.values()])).smoothing_s
    if resolution.noise.smoothing_s < _MIN_SMOOTHING_RATIO * own_s:
        return 1
    width_s = math.sqrt(resolution.noise.smoothing_s**2 - own_s**2)  # variances add
    return max(1, round(width_s / (get_interval_s(info) or math.inf)))


def get_rounding_quantum(info: RecordingInfo, animal: str, resolution: Resolution) -> float:
    """Return the quantum to which the coordinates of `animal` must be rounded, or 0."""
    quantum = resolution.noise.quantum
    return quantum if quantum > EQUAL_RATIO * get_noise(info, animal).quantum else 0.0


def convert_info(info: RecordingInfo, resolution: Resolution) -> RecordingInfo:
    """Return `info` with the bin width and the activity unit of `resolution`."""
    if resolution.bin_s > EQUAL_RATIO * info.bin_s:
        amount = get_bin_amount(info)
        unit = f"{amount} per {resolution.bin_s:g} s" if amount else info.activity_unit
        info = replace(info, bin_s=resolution.bin_s, activity_unit=unit)
    return info


def get_bin_amount(info: RecordingInfo) -> str:
    """Return "mm" if the activity of `info` is an amount such as `mm per 60 s`, or else ""."""
    match = re.fullmatch(r"(.*) per ([\d.]+) s", info.activity_unit)
    return match[1] if match and abs(float(match[2]) / info.bin_s - 1) < 0.01 else ""


def find_common_bin_s(widths_s: Sequence[float]) -> float:
    """Return the least common multiple of `widths_s`, or the largest if that is far larger."""
    for multiple in range(1, _MAX_COMMON_BIN_MULTIPLE + 1):
        ratios = [multiple * max(widths_s) / width_s for width_s in widths_s]
        if all(abs(ratio / round(ratio) - 1) < EQUAL_RATIO - 1 for ratio in ratios):
            return multiple * max(widths_s)
    return max(widths_s)
