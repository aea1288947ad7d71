"""The methods that all analyses share: recordings, exclusions and software."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

import pandas as pd

from danioflow.core.errors import format_list
from danioflow.core.recording import PIXEL_ACTIVITY_UNIT, RecordingInfo
from danioflow.io.provenance import merge_versions
from danioflow.motion.gaps import MAX_GAP_S, MIN_MAX_GAP_SAMPLES
from danioflow.report.model import Section, format_number
from danioflow.stats.fdr import ALPHA
from danioflow.study.selection import format_exclusion_counts

_LIBRARIES = ("Python", "NumPy", "SciPy", "pandas", "statsmodels", "Matplotlib")
_TRACKING_LIBRARIES = ("danioflow", "av", "opencv-python-headless")
_REFERENCES = [
    "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a practical and "
    "powerful approach to multiple testing. J R Stat Soc B 57:289-300.",
    "Mölder F, Jablonski KP, Letcher B, et al. (2021). Sustainable data analysis with Snakemake. "
    "F1000Research 10:33. doi:10.12688/f1000research.29032.1",
]


def build_shared_methods(
    seed: int,
    infos: Mapping[str, RecordingInfo],
    animals: pd.DataFrame,
    versions: Mapping[str, list[str]],
) -> tuple[Section, Section]:
    """Return the methods on recordings and on software, which surround those of the analyses.

    `versions` lists the software versions that the results were made with.
    """
    excluded_count = int((animals["left_out"] != "").sum())
    exclusions = (
        f"{excluded_count:,} were left out ({format_exclusion_counts(animals)})"
        if excluded_count
        else "none was left out"
    )
    recordings = (
        f"{' '.join(_describe_sources(infos))}{_describe_corrections(infos)} "
        "Recordings were checked for lost data, "
        "jumps, still or empty wells, edge and plate effects and the timing of the light, as far "
        f"as they allowed. Of {len(animals):,} wells or tracks, {exclusions}. "
        f"{_describe_gaps(infos)}"
    )
    software = (
        f"The analyses were run with {_format_versions(versions, ['danioflow'])} on "
        f"{_format_versions(versions, ['Snakemake'])} (Mölder et al. 2021), "
        f"{_format_versions(versions, _LIBRARIES)}, with the random seed "
        f"{seed}. Findings are those with an adjusted p below {ALPHA} (Benjamini and "
        "Hochberg 1995)."
    )
    return (
        Section("Recordings", [], methods=recordings),
        Section("Software", [], methods=software, references=_REFERENCES),
    )


def _describe_sources(infos: Mapping[str, RecordingInfo]) -> Iterator[str]:
    """Yield the sentences on how each type of recording was read, and its activity measured."""
    infos_by_source: dict[tuple[str, str | None, str], dict[str, RecordingInfo]] = defaultdict(dict)
    for name, info in infos.items():
        infos_by_source[info.format, info.length_unit, info.activity_unit][name] = info
    for (source, length_unit, unit), matching in infos_by_source.items():
        rates = [info.fps for info in matching.values() if info.fps]
        rate = f" at {_format_range(rates)} frames a second" if rates else ""
        durations = _format_range([info.duration_s for info in matching.values()])
        noun, verb = ("recording", "was") if len(matching) == 1 else ("recordings", "were")
        method = "tracked from video" if source == "video" else f"imported (format: {source})"
        software = _describe_software(
            matching.values(), _TRACKING_LIBRARIES if source == "video" else ["danioflow"]
        )
        yield f"{len(matching):,} {noun} of {durations} s{rate} {verb} {method} with {software}."
        if not length_unit:
            bins = _format_range([info.bin_s for info in matching.values()])
            yield f"Their activity (unit: {unit}) was taken as exported, in bins of {bins} s."
            continue
        if unit == PIXEL_ACTIVITY_UNIT:
            counts, levels = (
                _format_range([float(info.measured[key]) for info in matching.values()])
                for key in ("pixel_threshold", "sensitivity")
            )
            yield (
                f"Activity was the fraction of each second's frames in which more than {counts} "
                f"pixels of the well changed by more than {levels} grey levels."
            )
            continue
        thresholds = [info.movement_threshold or 0.0 for info in matching.values()]
        step = (
            f" by more than {_format_range(thresholds)} {length_unit.replace('unknown', 'units')}"
        )
        if any(info.travel_threshold is not None for info in matching.values()):
            step += ", or by less as part of travel beyond the range of a resting animal's jitter"
        yield (
            "Activity was the fraction of each second's frames in which the animal moved"
            f"{step * any(thresholds)}."
        )


def _describe_gaps(infos: Mapping[str, RecordingInfo]) -> str:
    percentages = [100 * info.missing for info in infos.values()]
    extent = f" ({_format_range(percentages)}% of a recording)" if any(percentages) else ""
    return (
        f"For endpoints, missing data{extent} were imputed in gaps of up to {MAX_GAP_S:g} s or "
        f"{MIN_MAX_GAP_SAMPLES} samples, from the same animal's most similar observed interval, "
        "and left out of longer gaps."
    )


def _describe_corrections(infos: Mapping[str, RecordingInfo]) -> str:
    """Return a sentence on the manual corrections, with a leading space, if there are any."""
    counts = [
        f"{info.correction_count} in {name}"
        for name, info in infos.items()
        if info.correction_count
    ]
    return f" Manual corrections were applied to the tracks ({format_list(counts)})." * bool(counts)


def _describe_software(infos: Collection[RecordingInfo], names: Iterable[str]) -> str:
    """Name the versions of `names` that made `infos`, which may be older than the analyses'."""
    recorded = _format_versions(merge_versions(info.software for info in infos), names)
    unrecorded = "an earlier danioflow, which did not record its versions"
    return ", or with ".join(
        filter(None, [recorded, unrecorded * any(not info.software for info in infos)])
    )


def _format_versions(versions: Mapping[str, list[str]], names: Iterable[str]) -> str:
    return ", ".join(
        f"{name} {' and '.join(versions[name.lower()])}"
        for name in names
        if name.lower() in versions
    )


def _format_range(values: list[float]) -> str:
    return " to ".join(dict.fromkeys(map(format_number, (min(values), max(values)))))
