"""The checks across all recordings, and the inclusion table of every animal."""

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from danioflow.core.errors import format_list
from danioflow.core.recording import RecordingInfo
from danioflow.quality.flags import OCCUPIED, join_flags
from danioflow.quality.light import MISMATCH_VERDICTS
from danioflow.quality.metadata import build_metadata_table
from danioflow.quality.plates import estimate_plate_effects, flag_plate_effects
from danioflow.study.model import EMPTY_WELL_REASON, TRACK_ID_COLUMNS, Animal, Selection
from danioflow.study.selection import NOT_SELECTED_REASON, build_inclusion_table


class StudyChecks(NamedTuple):
    animals: pd.DataFrame
    recordings: pd.DataFrame
    lights: pd.DataFrame  # a row for each change of the light
    metadata: pd.DataFrame


def check_study(
    study: Selection,
    infos: Mapping[str, RecordingInfo],
    checks: Mapping[str, pd.DataFrame],
    lights: Mapping[str, pd.DataFrame],
) -> StudyChecks:
    """Return the checks of every animal and recording of `study`.

    `infos`, `checks` and `lights` hold each recording's metadata, checks.csv and light.csv.
    """
    animals = _build_animal_table(study, infos, _stack_tables(checks))
    included = animals[animals["left_out"] == ""]
    recordings = {recording.name: recording for recording in study.recordings}
    effects = estimate_plate_effects(included, recordings, infos)
    by_recording = included.assign(is_flagged=included["flags"] != "").groupby("recording")
    counts = {
        "animals": animals.groupby("recording").size(),
        "kept": by_recording.size(),
        "flagged": by_recording["is_flagged"].sum(),
    }
    masks = {
        "light": {
            name: light["verdict"].isin(MISMATCH_VERDICTS).any() for name, light in lights.items()
        },
        **flag_plate_effects(effects),
        "map": effects.index.isin(animals.loc[animals["flags"] == OCCUPIED, "recording"]),
    }
    table = pd.DataFrame(
        {
            "flags": join_flags(pd.DataFrame(masks, effects.index)),
            **pd.DataFrame(counts, effects.index).fillna(0).astype(int),
            "lost_percent": by_recording["lost_percent"].mean(),
            "jumps": by_recording["jumps"].sum(min_count=1),
            **effects,
        },
        effects.index,
    ).reset_index(names="recording")
    return StudyChecks(animals, table, _stack_tables(lights), build_metadata_table(infos))


def _build_animal_table(
    study: Selection, infos: Mapping[str, RecordingInfo], checks: pd.DataFrame
) -> pd.DataFrame:
    """Return every animal with its group and `checks`. Flag active wells that are marked empty."""
    animals = (
        build_inclusion_table(study, infos)
        .merge(checks, how="left", on=TRACK_ID_COLUMNS)
        .fillna({"flags": ""})
    )
    sheets = {recording.name: recording.animals for recording in study.recordings}
    groups = [
        " ".join(filter(None, sheets[recording].get(animal, Animal()).factors.values()))
        for recording, animal in zip(animals["recording"], animals["animal"], strict=True)
    ]
    animals.insert(2, "group", groups)
    medians = animals[animals["left_out"] == ""].groupby("recording")["activity"].median()
    min_activity = animals["recording"].map(medians) / 2
    is_active = (min_activity > 0) & (animals["activity"] > min_activity)
    animals.loc[is_active & (animals["left_out"] == EMPTY_WELL_REASON), "flags"] = OCCUPIED
    return animals


def _stack_tables(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["recording"]).reset_index("recording")


def combine_exclusions(checks: pd.DataFrame, analyses: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Return whether each animal of `checks` was analysed, or why not, overall and by analysis.

    Each of `analyses` has recording, animal and left_out for the recordings that it reads.
    """
    table = checks.filter([*TRACK_ID_COLUMNS, "group", "flags", "left_out"])
    for name, animals in analyses.items():
        # An animal with several rows counts as analysed if any of them is.
        reasons = animals.sort_values("left_out").drop_duplicates(TRACK_ID_COLUMNS)[
            [*TRACK_ID_COLUMNS, "left_out"]
        ]
        reasons = table[TRACK_ID_COLUMNS].merge(reasons, how="left")["left_out"]
        table[name] = reasons.fillna(NOT_SELECTED_REASON).replace("", "analysed").to_numpy()
    outcomes = table[list(analyses)]
    is_analysed = (outcomes == "analysed").any(axis=1)
    if analyses:
        is_unexplained = ~is_analysed & (table["left_out"] == "")
        table.loc[is_unexplained, "left_out"] = [
            format_list(dict.fromkeys(row[row != NOT_SELECTED_REASON])) or NOT_SELECTED_REASON
            for row in outcomes[is_unexplained].to_numpy()
        ]
    table.loc[is_analysed, "left_out"] = ""
    table.insert(2, "analysed", is_analysed)
    return table
