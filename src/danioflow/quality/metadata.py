"""The metadata that was read from each recording, as a table and as sentences."""

from collections.abc import Mapping

import pandas as pd

from danioflow.core.errors import format_list
from danioflow.core.recording import RecordingInfo


def build_metadata_table(infos: Mapping[str, RecordingInfo]) -> pd.DataFrame:
    """Return results/recordings.csv, with a row for each recording in `infos`."""
    return pd.DataFrame(
        {
            "recording": name,
            "format": info.format,
            "animals": len(info.animals),
            "duration_s": info.duration_s,
            "fps": info.fps,
            "length_unit": info.length_unit or "",
            "activity_unit": info.activity_unit,
            "bin_s": info.bin_s,
            "gaps_percent": 100 * info.missing,
            "note": " ".join([*format_flags(info), *info.notes]),
        }
        for name, info in infos.items()
    )


def format_flags(info: RecordingInfo) -> list[str]:
    """Return a sentence for each distinct flag in `info.flags`, which lists its animals."""
    return [
        f"{flag.capitalize()}: "
        f"{format_list(name for name in info.flags if info.flags[name] == flag)}."
        for flag in dict.fromkeys(info.flags.values())
    ]
